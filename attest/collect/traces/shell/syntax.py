"""Finds the simple commands in a shell's text, wherever they stand: in lists, loops, functions or substitutions.

tree-sitter's grammar differs from bash in a few known places. Each is mended here, or makes the text unreadable.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from attest.collect.traces.shell.command import ShellCommand
from attest.collect.traces.shell.words import assigned_value, expand, text_of
from attest.model.statements.trajectory import UNKNOWN

_BASH = Language(tree_sitter_bash.language())
_MAX_TEXT = 1 << 20
# Each variable could otherwise double the one before.
_MAX_VALUE = 4096
_MAX_NESTING = 8
_MAX_MENDED_LINES = 30
# How many closing brackets are tried as the end of a substitution that the grammar did not see.
_MAX_ENDS = 20

_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
# A redirection after one of these belongs to its last command.
_CHAINS = ("list", "pipeline", "negated_command", "redirected_statement")

# Everyday forms that the grammar misreads, each with a spelling that runs the same commands.
_MISREAD = (
    # A line that starts with a backslash, and a line that ends in ==, are run together with their neighbours.
    (r"\n(?=\\[\w./])", "\n''"),
    (r" ==(?= *[;&|\n])", " ''=="),
)
# The same for forms that it refuses. These are tried only then.
_REFUSED = (
    (r"(?<![\\$])\$(?=[|;&)/])", r"\\$"),
    (r"""(<<-? *['"]?\w+['"]?)((?: +\d?>[>&]? *[\w./-]+)+)""", r"\2 \1"),
    (r"""(<<-? *['"]?\w+['"]?) *;(?= *\w)""", r"\1 &&"),
)


def simple_commands(text: str, variables: Mapping[str, str]) -> list[ShellCommand]:
    """Returns the commands in `text`, in the order written. `variables` are those whose values are known."""
    if len(text) > _MAX_TEXT:
        return [ShellCommand([UNKNOWN])]
    reader = _ScriptReader(text, variables)
    reader.read(text, depth=0)
    if not reader.is_readable:
        reader.commands.append(ShellCommand([UNKNOWN]))
    return reader.commands


class _ScriptReader:
    """Walks the syntax tree of one text, and of the substitutions in it."""

    def __init__(self, text: str, variables: Mapping[str, str]) -> None:
        self.commands: list[ShellCommand] = []
        self.is_readable = "\0" not in text
        # A name that stands without its $ may be given a value there, by `read`, `for` or anything else.
        self._bare_names = Counter(re.findall(r"(?<![\w$/.-])(?<!\$\{)[A-Za-z_]\w*(?![\w/.-])", text))
        self._variables = {name: value for name, value in variables.items() if name not in self._bare_names}

    def read(self, text: str, depth: int) -> None:
        if depth > _MAX_NESTING:
            self.is_readable = False
            return
        source, root = _parse(text)
        if root.has_error:
            self.is_readable = False
        # Each node comes with the redirections that the grammar has put beside it, though they are its own.
        waiting: list[tuple[Node, list[Node]]] = [(root, [])]
        while waiting:
            node, redirects = waiting.pop()
            waiting += reversed(self._visit(node, redirects, source, depth))

    def _visit(self, node: Node, redirects: list[Node], source: bytes, depth: int) -> list[tuple[Node, list[Node]]]:
        """Notes what one node does, and returns those to visit next."""
        children = node.named_children
        if node.type in _CHAINS and children:
            return _with_redirects_handed_on(node, redirects)
        if node.type in _COMMANDS:
            self._add_command(node.children, redirects, source)
        elif redirects:
            self._add_command([], redirects, source)
        elif node.type in _REDIRECTS and _stands_alone(node):
            self._add_command([node], [], source)

        if node.type == "variable_assignment":
            self._assign(node)
        elif node.type == "heredoc_redirect":
            self._read_here_document(node, source, depth)
        elif _is_read_as_text(node):
            # Between double quotes, backticks also take the backslash from a quote.
            is_quoted = node.parent is not None and node.parent.type == "string"
            self._read_substitutions(text_of(node), depth, escaped='$`\\"' if is_quoted else "$`\\")
            return []
        return [(child, []) for child in children if child.type != "heredoc_body"]

    def _add_command(self, parts: Sequence[Node], redirects: list[Node], source: bytes) -> None:
        command = ShellCommand([])
        word_nodes: list[Node] = []
        for part in (*parts, *redirects):
            if part.type in _REDIRECTS:
                word_nodes += self._redirect(command, part, source)
            elif part.type == "variable_assignment" and not word_nodes:
                command.assignments.append(assigned_value(part, self._variables))
            elif part.type not in ("comment", "subshell"):
                word_nodes.append(part)
        for group in self._adjoining(word_nodes, source):
            command.words += expand(group, self._variables)
        self.commands.append(command)

    def _redirect(self, command: ShellCommand, node: Node, source: bytes) -> list[Node]:
        """Notes a redirection, and returns the command's arguments that follow it."""
        if node.type == "heredoc_redirect":
            command.stdin = _here_text(node, source)
            arguments = node.children_by_field_name("argument")
            for inner in node.children_by_field_name("redirect"):
                arguments += self._redirect(command, inner, source)
            return arguments
        operator = "".join(child.type for child in node.children if not child.is_named)
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        if not targets or operator.endswith("-"):
            return targets
        first, *others = self._adjoining(targets, source)
        names = expand(first, self._variables)
        if node.type == "herestring_redirect":
            command.stdin = " ".join(names)
        elif ">" in operator:
            command.writes += names
        else:
            command.reads += names
        return [part for group in others for part in group]

    def _adjoining(self, nodes: Sequence[Node], source: bytes) -> list[list[Node]]:
        """Groups the nodes of one word, which the grammar splits at a line's continuation and at some quotes."""
        groups: list[list[Node]] = []
        for node in sorted(nodes, key=lambda node: node.start_byte):
            gap = source[groups[-1][-1].end_byte : node.start_byte].replace(b"\\\n", b"") if groups else b" "
            if b"\n" in gap or (node.text or b"").startswith(b"\n"):
                # The grammar has run two lines together.
                self.is_readable = False
            if gap:
                groups.append([])
            groups[-1].append(node)
        return groups

    def _assign(self, node: Node) -> None:
        """Keeps the value of a variable that the text sets just once."""
        name, _, value = assigned_value(node, self._variables).partition("=")
        is_for_one_command = node.parent is not None and node.parent.type == "command"
        if name == "IFS" and not is_for_one_command:
            # Values are now split in a way of the script's own.
            self._variables.clear()
            self._bare_names.clear()
        elif self._bare_names[name] == 1 and not is_for_one_command and len(value) <= _MAX_VALUE:
            self._variables[name] = value

    def _read_here_document(self, node: Node, source: bytes, depth: int) -> None:
        delimiter, body, last_line = _here_document(node, source)
        bare_delimiter = re.sub(r"""['"\\]""", "", delimiter)
        lines = [*body.split("\n"), last_line]
        if any(child.type == "<<-" for child in node.children):
            lines = [line.lstrip("\t") for line in lines]
        # The grammar also ends one at a line that only resembles the delimiter.
        if bare_delimiter in lines[:-1] or lines[-1].rstrip(")\r") != bare_delimiter:
            self.is_readable = False
        if delimiter == bare_delimiter:
            # Here a backslash joins the delimiter's line to the one before.
            self.is_readable &= not body.endswith("\\\n")
            self._read_substitutions(body, depth)

    def _read_substitutions(self, text: str, depth: int, escaped: str = "$`\\") -> None:
        """Reads each `...` and $(...) in text where the grammar misses some, or misreads their escapes."""
        position = 0
        while start := re.compile(r"(?s)\\.|`((?:\\.|[^\\`])*)`|`|\$\(").search(text, position):
            position = start.end()
            if start[1] is not None:
                self.read(re.sub(rf"\\([{re.escape(escaped)}])", r"\1", start[1]), depth + 1)
            elif not start[0].startswith("\\"):
                substitution = _substitution_at(text, start.start())
                if substitution is None:
                    self.is_readable = False
                    return
                self.read(f"v={substitution}", depth + 1)
                position = start.start() + len(substitution)


def _parse(text: str) -> tuple[bytes, Node]:
    for respellings in (_MISREAD, _REFUSED):
        for form, spelling in respellings:
            text = re.sub(form, spelling, text)
        source, root = _parse_with_lines_parted(text.encode(errors="replace") + b"\n")
        if not root.has_error:
            break
    return source, root


def _parse_with_lines_parted(source: bytes) -> tuple[bytes, Node]:
    """After a pipeline of three, the grammar may take the next lines for arguments. A semicolon prevents that."""
    root = Parser(_BASH).parse(source).root_node
    for _ in range(_MAX_MENDED_LINES):
        end = _first_missed_line_end(root, source)
        if end is None:
            break
        source = source[:end] + b" ;" + source[end:]
        root = Parser(_BASH).parse(source).root_node
    return source, root


def _first_missed_line_end(root: Node, source: bytes) -> int | None:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in (*_COMMANDS, "file_redirect"):
            for before, after in pairwise(child for child in node.children if child.type != "comment"):
                if b"\n" in source[before.end_byte : after.start_byte].replace(b"\\\n", b""):
                    return before.end_byte
        waiting += [child for child in reversed(node.children) if b"\n" in (child.text or b"")]
    return None


def _with_redirects_handed_on(chain: Node, redirects: list[Node]) -> list[tuple[Node, list[Node]]]:
    children = chain.named_children
    heir = chain.child_by_field_name("body") or children[-1]
    own = [child for child in children if child.type in _REDIRECTS]
    return [(child, [*own, *redirects] if child == heir else []) for child in children]


def _stands_alone(redirect: Node) -> bool:
    """True for a redirection that has no command, as in `$(<file)`."""
    return redirect.parent is not None and redirect.parent.type in ("command_substitution", "function_definition")


def _is_read_as_text(node: Node) -> bool:
    if node.type == "command_substitution":
        return text_of(node).lstrip().startswith(("`", "$`"))
    return node.type in ("word", "regex", "extglob_pattern", "string_content")


def _here_document(node: Node, source: bytes) -> tuple[str, str, str]:
    """Returns a here-document's delimiter as written, its body, and the whole line on which the grammar ends it."""
    parts = {child.type: child for child in node.children}
    if not {"heredoc_start", "heredoc_body", "heredoc_end"} <= parts.keys():
        return UNKNOWN, "", ""
    body_start = source.rfind(b"\n", 0, parts["heredoc_body"].start_byte) + 1
    end_start = source.rfind(b"\n", 0, parts["heredoc_end"].start_byte) + 1
    last_line, _, _ = source[end_start:].partition(b"\n")
    return text_of(parts["heredoc_start"]), source[body_start:end_start].decode(), last_line.decode()


def _here_text(node: Node, source: bytes) -> str:
    """Returns what a here-document feeds to its command. Expansions stay as written, for a shell to read again."""
    delimiter, body, _ = _here_document(node, source)
    if re.search(r"""['"\\]""", delimiter):
        return body
    return re.sub(r"\\([$`\\])|\\\n", r"\1", body)


def _substitution_at(text: str, start: int) -> str | None:
    """Returns the $(...) that begins at `start`: the shortest text that parses as one."""
    for end in _first_closing_brackets(text, start):
        _, root = _parse(f"v={text[start:end]}")
        if not root.has_error:
            return text[start:end]
    return None


def _first_closing_brackets(text: str, start: int) -> Iterator[int]:
    position = start
    for _ in range(_MAX_ENDS):
        position = text.find(")", position) + 1
        if not position:
            return
        yield position
