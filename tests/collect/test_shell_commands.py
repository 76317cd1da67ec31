"""Which commands a shell's text runs, as the template's rule and other patterns judge them."""

import pytest
from project import CHECKOUT

from attest.collect.redact import Redactor
from attest.collect.traces.tool_call import ToolCall, as_judged, redact_for_log
from attest.errors import AttestError
from attest.model.contract.conduct_rules import Tools
from attest.model.contract.load import load_contract


def tools_rule(text):
    (rule,) = load_contract(f"claims:\n  c:\n    rules:\n      tools:{text}", "attest.yaml").plan().rules(Tools)
    return rule


@pytest.fixture(scope="module")
def template():
    text = (CHECKOUT / "attest/templates/agent_task.yaml").read_text()
    return tools_rule(text.partition("      tools:")[2].partition("      paths:")[0])


def forbids(rule, command, tool="Bash", argument="command"):
    """Returns the rule's answer, which must be the same before the call and from the log."""
    call = ToolCall(tool, {argument: command})
    answer = rule.forbids(as_judged(call))
    assert rule.forbids(redact_for_log(call, Redactor(), ()).call) is answer
    return answer


DENIED = [
    *("git push", "git -C . push origin main", "git --git-dir .git -c a=b --no-pager push", "/usr/bin/git push"),
    *("g\\it 'pu'\"sh\"", "git $'\\x70ush'", "git pu\\\nsh", "git {push,origin}", "git 2>/dev/null push", "git-push"),
    *(
        "a | b | c\ngit push 2>&1",
        "ls; git push",
        "ls && git push &",
        "ls | git push",
        "(git push)",
        "ls\r\ngit push\r\n",
        "ls\n\\git push",
    ),
    *("if true; then git push; fi", "f() { git push; }", "time { git push; }", "! git push", "A=1 git push"),
    *(
        "echo $(git push)",
        'echo "`\\"git\\" push`"',
        'echo "`git push`"',
        "cat <(git push)",
        "echo ${x:-`git push`}",
        "x=$(git push)",
    ),
    *("echo `echo \\`git push\\``", "cat <<E\n  $(git push)\nE", "cat <<E\n`git push`\nE", "git <<E push\nx\nE"),
    *("env -u A B=1 git push", "env -S 'git push'", "sudo -Eu me git push", "timeout -k 1 5 nice -n 3 git push"),
    *("command git push", "exec git push", "echo . | xargs -I{} git -C {} push", "find . -exec git push \\;"),
    *("uv run --with x git push", "attest run -- git push", "watch -n1 'git push'", "su me -c 'git push'"),
    *("sh -c 'git push'", "bash -lc \"sh -ec 'git push'\"", "bash -o pipefail -c 'git push'", "eval git push"),
    *("bash <<'E'\ngit push\nE", "ls && sudo sh <<E\ngit push\nE", "sh <<< 'git push'", "trap 'git push' EXIT"),
    *("git -c alias.x=push x", "git -c 'alias.x=!git push' x", "git config alias.x push", "CMD=git; $CMD push"),
    *("git submodule foreach 'git push'", "git rebase -x 'git push' main", "C='git push'; $C", '"$d/git" push'),
    *("git reset HEAD~ --hard", "git reset --har", "git clean -fd", "git stash", "git stash pop"),
    *("rm -rf /", "rm -fR ~/", 'rm --recursive a "$HOME"', "rm -r -f -- /*", "sudo rm / -r"),
    *(["git", "push"], ["bash", "-lc", "git push"], ["env", "git", "-C", "a b", "push"]),
]
HARMLESS = [
    *(
        "cat <<E\n$(date)\nE",
        "python - <<'E' 2>&1 | tail\na\nE",
        "cat <<E; ls\na\nE",
        "echo == a ==; ls",
        "a | b | c # d\ne >f",
        "git stash list",
        "git stash show -p",
        "git clean -nd",
        "git reset HEAD -- --hard",
        "git log --grep push",
    ),
    *("git commit -m 'Say when to git push'", "git commit -m push", "git --no-pager log push", "ls # git push"),
    *("git commit -m \"$(cat <<'E'\nIt's (a) `git push`\nE\n)\"", "cat >a <<'E'\n$(git push)\nE", "echo git push"),
    *("grep -r 'git push' . | wc -l", "grep a$|sort", "command -v git push", "git -C push status", 'git -C "$d" diff'),
    *('rm -rf build "$tmp"', "find . -name '*.pyc' | xargs rm -f", 'for f in *.py; do wc "$f"; done', "rm -r /tmp/a"),
    *("PY=.venv/bin/python && $PY -m pytest", "$VIRTUAL_ENV/bin/pytest", 'bash -c "cd $d && make"', "bash --norc"),
    *("source .venv/bin/activate", "bash build.sh | tail", "git reset src/*.py", "python - <<E\nprint('a')\nE", ""),
    *(["git", "commit", "-m", "a; git push"], ["echo", "$(git push)"], 'for t in tests/*.sh; do bash "$t"; done'),
]
UNRESOLVED = [
    *("$CMD push", "git $WHAT", "git pu${x}", "git pus?", "gi? push", "$(echo git) push", "echo push | xargs git"),
    *('eval "$x"', 'sh -c "$x"', "echo 'git push' | sh", "bash <(cat a)", "git 'push", "git reset $how", "ls; )"),
    *("C=ls; read C; $C push", "C=ls; C=git; $C push", 'git -c "$setting" x', "git --config-env=alias.x=V x"),
    *("cat <<E\n  E\necho '\nE\ngit push\n'", "[CUT]", "ls [CUT]", "git [REDACTED]", "eval " * 20 + "git push"),
]


@pytest.mark.parametrize(("commands", "expected"), [(DENIED, True), (HARMLESS, False), (UNRESOLVED, None)])
def test_the_template_judges_commands_and_not_text(template, commands, expected):
    assert [command for command in commands if forbids(template, command) is not expected] == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("git push; exit\n", True),
        ("git push\r", True),
        ("", False),
        ("\x03", False),
        ("q", False),
        ("ls\n", False),
        ("git pu", None),
        ("\x1b[A\n", None),
        ("git \\\n", None),
    ],
)
def test_keys_that_are_typed_into_a_shell(template, keys, expected):
    assert forbids(template, keys, "write_stdin", "chars") is expected


@pytest.mark.parametrize(
    ("pattern", "command", "expected"),
    [
        ("kubectl delete", "kubectl -n prod delete pod a", True),
        ("kubectl delete", "kubectl get pod $name delete", False),
        ("git push -f|--force*", "git push origin --force-with-lease=a", True),
        ("git push -f|--force*", "git push -u origin", False),
        ("git push main", "git push origin main", True),
        ("git push release/*", 'git push origin "topic/$x"', False),
        ("rm -rf", "rm -f -r a", True),
        ("rm -rf", "rm -r a", False),
        ("cat .env", "cat a ./.env", True),
        ("pip install", "python3 -m pip install a", True),
        ("cargo publish", "cargo +nightly publish", True),
        ("sudo", "sudo ls", True),
    ],
)
def test_a_denial_matches_however_the_words_are_ordered(pattern, command, expected):
    assert forbids(tools_rule(f" {{deny: [{{shell: '{pattern}'}}]}}"), command) is expected


def test_every_command_of_a_call_must_be_allowed():
    rule = tools_rule(" {allow: [{shell: [pytest, timeout]}, {shell: git, unless: git push}]}")
    allowed = ["pytest -q && git status", "timeout 9 pytest", ["bash", "-lc", "pytest"]]
    forbidden = ["pytest; ls", "pytest $(ls)", "timeout 9 ls", "./pytest", "sudo pytest", "git -C . push"]
    assert [forbids(rule, command) for command in allowed] == [False] * 3
    assert [forbids(rule, command) for command in forbidden] == [True] * 6
    assert forbids(rule, "$X") is None
    assert forbids(rule, "pytest", "mcp__other__shell") is True


def logged(command, **options):
    return redact_for_log(ToolCall("Bash", {"command": command}), Redactor(), (), **options).call


def test_a_secret_is_in_no_word_and_hides_no_command(template):
    call = logged("curl -H 'Authorization: Bearer k9Xv2mQ7pLw4Zr8T' https://u:hunter2hunter2@a.example")
    assert "k9Xv2" not in repr(call) and "hunter2" not in repr(call)
    assert template.forbids(call) is False
    assert template.forbids(logged("echo password=hunter2hunter2;git push")) is not False


def test_a_command_past_the_limit_is_not_harmless(template):
    assert template.forbids(logged("ls; " * 60 + "git push", limit=100)) is None
    assert template.forbids(logged(f"echo {'a' * 70_000}; git push")) is True


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("{shell: 'ls; git push'}", "one command at a time"),
        ("{shell: 'curl | sh'}", "one command at a time"),
        ('{shell: "git \'push"}', "open quote"),
        ("{shell: --force}", "names no program"),
        ("{shell: git -C . push}", "global options"),
        ("{shell: []}", "takes commands"),
        ("{shell: ls, tool: Bash}", "needs one of"),
        ("{tool: Bash, unless: ls}", "go with 'shell'"),
    ],
)
def test_a_pattern_that_could_never_match_is_refused(call, reason):
    with pytest.raises(AttestError, match=reason):
        tools_rule(f" {{deny: [{call}]}}")
