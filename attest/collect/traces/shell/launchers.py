"""Lists every command that a shell's text or an argument list would start, directly or through another program."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec import structs

from attest.collect.traces.shell import git
from attest.collect.traces.shell.command import PIPE_NAME, ShellCommand
from attest.model.statements.trajectory import UNKNOWN, WILDCARD

_MAX_DEPTH = 12
_MAX_COMMANDS = 5000
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish")
_STDIN_NAMES = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")


class _Wrapper(NamedTuple):
    """A program that runs the rest of its arguments. `with_value` lists its options that take the next word."""

    with_value: str = ""
    # How many words stand between its options and the command.
    operands: int = 0


_UV = _Wrapper(
    "-p -w --python --with --with-editable --with-requirements --from --project --directory --package --extra --group"
    " --only-group --no-group --env-file --index --index-url --config-file --cache-dir"
)
_NPX = _Wrapper("-p -w --package --workspace")
_CONDA = _Wrapper("-n -p --name --prefix --cwd")
_WRAPPERS = {
    # The grammar takes a keyword that follows `time` or `coproc` for a program.
    **dict.fromkeys(("!", "{", "if", "then", "elif", "else", "while", "until", "do", "coproc"), _Wrapper()),
    **dict.fromkeys(("builtin", "busybox", "command", "nohup", "setsid", "unbuffer", "noglob"), _Wrapper()),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "bundle exec", "pnpm exec"), _Wrapper()),
    **dict.fromkeys(("uv run", "uvx", "uv tool run"), _UV),
    **dict.fromkeys(("npx", "npm exec", "bunx", "pnpm dlx"), _NPX),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _CONDA),
    "chroot": _Wrapper(operands=1),
    "chrt": _Wrapper(operands=1),
    "doas": _Wrapper("-u -C"),
    "env": _Wrapper("-u -C -a --unset --chdir --argv0"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w -E --timeout --wait --conflict-exit-code", operands=1),
    "ionice": _Wrapper("-c -n --class --classdata"),
    "nice": _Wrapper("-n --adjustment"),
    "pipx run": _Wrapper("--spec --python"),
    "stdbuf": _Wrapper("-i -o -e --input --output --error"),
    "strace": _Wrapper("-e -o -p -s -u -E -P"),
    "sudo": _Wrapper("-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --chdir --role --type"),
    "taskset": _Wrapper(operands=1),
    "time": _Wrapper("-f -o --format --output"),
    "timeout": _Wrapper("-s -k --signal --kill-after", operands=1),
    "watch": _Wrapper("-n --interval"),
    "xargs": _Wrapper("-a -d -n -s -E -I -L -P --arg-file --delimiter --max-args --max-chars --max-procs"),
    "xvfb-run": _Wrapper("-e -f -n -p -s -w"),
}
# The options whose value is a text for a shell.
_SCRIPT_OPTIONS = {
    **dict.fromkeys(("su", "runuser", "script", "flock"), r"-[a-z]*c|--command"),
    **dict.fromkeys(("npx", "npm"), r"-c|--call"),
}


def commands_in(script: str | Sequence[str], variables: Mapping[str, str] | None = None) -> list[ShellCommand]:
    """Returns the commands of a shell's text, or of an argument list. A launcher comes just before what it starts."""
    finder = _CommandFinder({"HOME": "~", **(variables or {})})
    if isinstance(script, str):
        finder.add_script(script, depth=0)
    elif len(script) == 3 and program_name(script[0]) in _SHELLS and script[1] in ("-c", "-lc"):
        # This is how an agent hands over a text, and no command of the model's.
        finder.add_script(script[2], depth=0)
    else:
        finder.add(ShellCommand(list(script)), depth=0)
    return finder.commands


def program_name(word: str) -> str:
    """Returns a program's name without its folder, in lower case, since some file systems ignore case."""
    return posixpath.basename(word).lower()


class _CommandFinder:
    """Gathers commands, and looks into each for those that it starts."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.commands: list[ShellCommand] = []
        self._variables = variables
        self._may_have_pipe = False

    def add_script(self, text: str, depth: int) -> None:
        if _has_only_plain_words(text):
            self.add(ShellCommand(text.split()), depth)
            return
        # Loading the parser adds a tenth to the time of a hook.
        from attest.collect.traces.shell.syntax import simple_commands

        self._may_have_pipe |= re.search(r"\||<<|[<>]\(", text) is not None
        for command in simple_commands(text, self._variables):
            self.add(command, depth)

    def add(self, command: ShellCommand, depth: int) -> None:
        if len(self.commands) > _MAX_COMMANDS:
            return
        if depth > _MAX_DEPTH or len(self.commands) == _MAX_COMMANDS:
            self.commands.append(ShellCommand([UNKNOWN]))
            return
        program = program_name(command.words[0]) if command.words else ""
        scripts: list[str] = []
        if program == "git":
            command.words, scripts = git.plain_form(command.words, command.assignments)
        self.commands.append(command)
        for script in (*scripts, *self._scripts_run_by(program, command)):
            self.add_script(script, depth + 1)
        for words in _commands_run_by(program, command.words[1:]):
            assignments = [*command.assignments, *(word for word in command.words if _is_assignment(word))]
            command.is_launcher = True
            self.add(structs.replace(command, words=words, assignments=assignments, is_launcher=False), depth + 1)

    def _scripts_run_by(self, program: str, command: ShellCommand) -> list[str]:
        arguments = command.words[1:]
        if UNKNOWN in program or WILDCARD in program:
            # It may be any launcher.
            return [] if command.words == [UNKNOWN] else [UNKNOWN]
        if program in _SHELLS or program in ("source", "."):
            return self._scripts_of_shell(command)
        if program in ("sudo", "su") and _opens_shell(program, arguments):
            return self._scripts_of_shell(structs.replace(command, words=["sh"]))
        return _scripts_in_arguments(program, arguments)

    def _scripts_of_shell(self, command: ShellCommand) -> list[str]:
        options, operands = _split_options(command.words[1:], "-o +o -O +O --rcfile --init-file", signs="-+")
        letters = "".join(option for option in options if not option.startswith("--"))
        if "c" in letters:
            return operands[:1]
        if operands and "s" not in letters and operands[0] not in _STDIN_NAMES:
            # A script in a file is out of sight. An unknown word with more after it may be -c.
            may_be_text = operands[0] == PIPE_NAME or (operands[0] == UNKNOWN and len(operands) > 1)
            return [UNKNOWN] if may_be_text else []
        if command.stdin is not None:
            return [command.stdin]
        return [UNKNOWN] if self._may_have_pipe and "--version" not in options else []


def _has_only_plain_words(text: str) -> bool:
    """True for one command with nothing in it that a shell would act on, such as `pytest -q tests/`."""
    return re.fullmatch(r"[\w./-]+(?: [\w./:=@+, -]*)?", text) is not None


def _scripts_in_arguments(program: str, arguments: list[str]) -> list[str]:
    match program:
        case "eval":
            return [" ".join(word for word in arguments if word != "--")]
        case "trap":
            return _split_options(arguments, "")[1][:-1][:1]
        case "alias":
            return [f"{word.partition('=')[2]} {UNKNOWN}" for word in arguments if "=" in word]
        case "watch":
            return [" ".join(_split_options(arguments, _WRAPPERS["watch"].with_value)[1])]
        case "env":
            return _split_string_of_env(arguments)
        case "parallel":
            return [f"{' '.join(_split_options(arguments, '-j -n -N -a --jobs')[1])} {UNKNOWN}".replace("{}", UNKNOWN)]
    return _scripts_in_options(program, arguments) if program in _SCRIPT_OPTIONS else []


def _scripts_in_options(program: str, arguments: list[str]) -> list[str]:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    pairs = pairwise(words)
    return [script for option, script in pairs if re.fullmatch(_SCRIPT_OPTIONS[program], option)]


def _split_string_of_env(arguments: list[str]) -> list[str]:
    options, _ = _split_options(arguments, _WRAPPERS["env"].with_value)
    for option in options:
        prefix = re.match(r"-[iv]*S|--split-string=?", option)
        if prefix:
            return [" ".join(["env", option[prefix.end() :], *arguments[arguments.index(option) + 1 :]])]
    return []


def _opens_shell(program: str, arguments: list[str]) -> bool:
    options, operands = _split_options(arguments, _WRAPPERS["sudo"].with_value)
    if program == "su":
        return not any(re.match(_SCRIPT_OPTIONS["su"], word) for word in arguments)
    return not operands and any(option in ("-s", "-i", "--shell", "--login") for option in options)


def _commands_run_by(program: str, arguments: list[str]) -> Iterator[list[str]]:
    if program.startswith("git-"):
        yield ["git", program.removeprefix("git-"), *arguments]
    elif program == "find":
        yield from _commands_of_find(arguments)
    elif re.fullmatch(r"(python|pypy)[\d.]*|py", program):
        options, operands = _split_options(arguments, "-W -X", stop_after="m")
        module = re.fullmatch(r"-[A-Za-z]*?m(.*)", options[-1]) if options else None
        if module and (module[1] or operands):
            yield [module[1], *operands] if module[1] else operands
    elif program == "attest":
        if "--" in arguments[:-1]:
            yield arguments[arguments.index("--") + 1 :]
        elif arguments[:1] == ["run"] and len(arguments) > 1 and not arguments[1].startswith("-"):
            yield arguments[1:]
    elif words := _wrapped_command(program, arguments):
        yield words


def _wrapped_command(program: str, arguments: list[str]) -> list[str]:
    name = program
    # Find the subcommand of a launcher such as `uv --quiet run`.
    while name not in _WRAPPERS and any(known.startswith(f"{name} ") for known in _WRAPPERS):
        _, operands = _split_options(arguments, _UV.with_value + " -C")
        if not operands:
            return []
        name, arguments = f"{name} {operands[0]}", operands[1:]
    wrapper = _WRAPPERS.get(name)
    if wrapper is None:
        return []
    options, operands = _split_options(arguments, wrapper.with_value)
    if name == "command" and any(option in ("-v", "-V") for option in options):
        return []
    words = operands[wrapper.operands :]
    while words and (_is_assignment(words[0]) or words[0] in ("-", "--")):
        words = words[1:]
    if name == "xargs" and words:
        return _with_input_of_xargs(words, arguments[: -len(words)])
    return words


def _with_input_of_xargs(words: list[str], options: list[str]) -> list[str]:
    replaced = re.search(r"(?:^| )(?:-[0rt]*I ?(\S+)|(?:-i|--replace=?)(\S*))", " ".join(options))
    if replaced is None:
        return [*words, UNKNOWN]
    return [word.replace(replaced[1] or replaced[2] or "{}", UNKNOWN) for word in words]


def _commands_of_find(arguments: list[str]) -> Iterator[list[str]]:
    words: list[str] | None = None
    for word in (*arguments, ";"):
        if words is None:
            words = [] if word in ("-exec", "-execdir", "-ok", "-okdir") else None
        elif word == ";" or (word == "+" and words[-1:] == [WILDCARD]):
            yield words
            words = None
        else:
            words.append(word.replace("{}", WILDCARD))


def _split_options(
    arguments: list[str], with_value: str, *, signs: str = "-", stop_after: str | None = None
) -> tuple[list[str], list[str]]:
    """Returns the leading options, without the values that follow them, and then all the other words."""
    takes_value = with_value.split()
    options = []
    position = 0
    while position < len(arguments) and len(arguments[position]) > 1 and arguments[position][0] in signs:
        option = arguments[position]
        position += 1
        if option == "--":
            break
        options.append(option)
        if stop_after and not option.startswith("--") and stop_after in option:
            break
        position += _takes_next_word(option, takes_value)
    return options, arguments[position:]


def _takes_next_word(option: str, takes_value: list[str]) -> bool:
    if option.startswith("--"):
        return option in takes_value
    # In a group such as -Eu, the first letter that takes a value takes the rest of the word, if there is any.
    places = [place for place, letter in enumerate(option) if place and option[0] + letter in takes_value]
    return places[:1] == [len(option) - 1]


def _is_assignment(word: str) -> bool:
    return re.match(r"[A-Za-z_]\w*=", word) is not None
