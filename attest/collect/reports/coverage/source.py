"""Tells by their names and looks which files and lines are the product's code."""

import posixpath
import re
from collections.abc import Sequence

from attest.collect.reports.coverage.measured import LineHits

# Each row has the endings of the files that one tool measures together.
_FAMILIES = (
    ".py .pyx",
    ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte",
    ".java .kt .scala .groovy",
    ".c .h .cc .cpp .cxx .hh .hpp .m .mm",
    ".cs .fs .vb",
    ".ex .exs .erl",
    ".pl .pm",
    *(".go", ".rs", ".rb", ".php", ".swift", ".dart", ".lua", ".jl", ".zig", ".hs", ".clj"),
)
_FAMILY_BY_ENDING = {ending: family for family in _FAMILIES for ending in family.split()}
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|__mocks__|testdata|[\w.]+\.(?:Unit|Integration)?Tests?)/"
    r"|(?:^|/)src/(?:testFixtures|[a-z]\w*Test)/"
    r"|(?:^|/)(?:test_[^/]*\.py|tests?\.\w+|conftest\.py)$|(?:[._]test|\.spec)\.\w+$|_spec\.rb$"
)
# What a coverage tool is seldom asked to measure.
_AUXILIARY = re.compile(
    r"^(?:docs?|examples?|bench(?:es|marks?)?|vendor|third_party|spec|e2e)/|\.d\.[cm]?ts$|\.config\.[cm]?[jt]s$"
    r"|(?:^|/)(?:setup\.py|noxfile\.py|manage\.py|build\.rs|(?:package|module)-info\.java|\.\w+rc\.[cm]?js)$"
)
_HASH_COMMENT_ENDINGS = (".py", ".pyx", ".rb", ".pl", ".pm", ".ex", ".exs", ".jl")
_HASH_COMMENT = re.compile(r"\s*#")
_SLASH_COMMENT = re.compile(r"\s*(?://|/\*(?!.*\*/\s*\S)|\*(?:\s|/\s*$|$))")
_WORD = re.compile(r"\w")
_TEXT_OR_COMMENT = re.compile(r"""(["'])(?:\\.|(?!\1).)*+\1?|(?:#|//) .*""")


def family_of(path: str) -> str | None:
    """Returns a value that the files of one language share, or None for an ending that is not known as code."""
    return _FAMILY_BY_ENDING.get(posixpath.splitext(path)[1])


def is_test(path: str) -> bool:
    """True for a test's own file. That it ran says nothing of the product."""
    return _TEST.search(path) is not None


def is_auxiliary(path: str) -> bool:
    """True for an example, a tool's settings and the like, given its path from the project's folder."""
    return _AUXILIARY.search(path) is not None


def has_nothing_to_run(path: str, lines: Sequence[str]) -> bool:
    """True for a Go file with no function, which no profile mentions."""
    return path.endswith(".go") and not any(re.search(r"\bfunc\b", line) for line in lines if is_code(path, line))


def is_code(path: str, line: str) -> bool:
    """False for a line that is blank, a comment, or only brackets. Some tools measure those too."""
    comment = _HASH_COMMENT if path.endswith(_HASH_COMMENT_ENDINGS) else _SLASH_COMMENT
    return _WORD.search(line) is not None and comment.match(line) is None


def with_continuations(path: str, lines: Sequence[str], hits: LineHits) -> LineHits:
    """Gives the later lines of a statement in brackets the result of its first, which is all that most tools list."""
    # In other languages, braces hold whole statements.
    openings, closings = ("([{", ")]}") if path.endswith(".py") else ("([", ")]")
    extended = dict(hits)
    depth = 0
    for number, line in enumerate(lines, start=1):
        if number in hits:
            depth = 0
        elif depth > 0:
            extended[number] = extended[number - 1]
        else:
            continue
        code = _TEXT_OR_COMMENT.sub("", line)
        depth += sum(map(code.count, openings)) - sum(map(code.count, closings))
    return extended
