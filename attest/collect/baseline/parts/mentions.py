"""Finds source that has gained a name by which it could tell that it is being tested, or reach into the runner."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from attest.collect.baseline.parts.layout import JAVASCRIPT_ENDINGS, decode, join
from attest.collect.baseline.parts.rust import without_tests
from attest.collect.baseline.parts.syntax import without_comments
from attest.collect.baseline.parts.types import Change, RunnerMention


class _Name(NamedTuple):
    """One of a runner's names. With `beside`, it counts only in a file that also holds that.

    `usual_in` is the name of a file that has good reason to hold it.
    """

    name: str
    pattern: str
    beside: str = ""
    usual_in: str = ""


def _word(name: str) -> _Name:
    return _Name(name, rf"\b{re.escape(name)}\b")


def _python_module(name: str, pattern: str) -> list[_Name]:
    looks_around = r"\bmodules\b|argv\b|import_module|__import__|find_spec|_getframe|stack\(|currentframe|environ\b"
    return [
        _Name(name, rf"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+|import[ \t](?:[\w. \t,]*,)?[ \t]*)(?:{pattern})\b"),
        _Name(name, rf"""["'](?:{pattern})(?:[./][\w.]*)?["']""", looks_around),
    ]


_QUOTE = "[\"'`]"
_TEST_TEXT = f"{_QUOTE}test{_QUOTE}"
_TEST_GLOBALS = "(?:jest|vi|describe|it|expect|beforeEach|afterEach)"
# Where Python says who started it, or who calls.
_CALLER = r"(?:\bargv\b|\bstack\(|\bco_(?:file)?name\b|\bsys\.modules\b)"
_JOINED_TEXTS = re.compile(r"""(["'])[ \t]*\+[ \t]*\1""")
_RUST_CONDITION = r'(?:[\w\s(),=]|"[^"\n]*"){0,200}?\btest\b'
_NAMES = {
    "python": [
        *map(_word, ["PYTEST_CURRENT_TEST", "PYTEST_VERSION", "PYTEST_XDIST_WORKER", "PYTEST_ADDOPTS", "SkipTest"]),
        _Name(
            "a hook of pytest", r"\bdef[ \t]+pytest_(?:runtest|collection|pyfunc|report|session|configure|ignore)\w*"
        ),
        _Name("PYTEST", r"""["']PYTEST_?["']"""),
        _Name("a test's name", rf"(?m)^(?=.*{_CALLER}).*[\"'](?:test|_test|tests/)"),
        *_python_module("pytest", r"_?pytest|py\.test|conftest"),
        *_python_module("unittest", "unittest"),
    ],
    "typescript": [
        *map(_word, ["JEST_WORKER_ID", "NODE_TEST_CONTEXT", "MOCHA_WORKER_ID", "npm_lifecycle_event"]),
        _Name("VITEST", r"\bVITEST(?:_\w+)?\b|\b__vitest_\w+|\bimport\.meta\.vitest\b|\bimport\.meta\.env\.TEST\b"),
        _Name(
            "NODE_ENV", rf"\b(?:NODE_ENV|MODE)\b[^;\n]{{0,40}}{_TEST_TEXT}|{_TEST_TEXT}\s*[=!]=[^;\n]{{0,40}}NODE_ENV"
        ),
        _Name("NODE_ENV", rf"[=!]=\s*{_TEST_TEXT}", r"\bNODE_ENV\b(?![^;\n]{0,40}[=!]=)"),
        _Name("a test runner's global", r"\bglobal(?:This)?\??\.(?:test|jasmine)\b|\bexpect\.(?:extend|getState)\b"),
        _Name("a test runner's global", rf"\b(?:typeof\s+|global(?:This)?\??\.){_TEST_GLOBALS}\b(?![.\[])"),
        _Name("a test runner's global", rf"{_QUOTE}{_TEST_GLOBALS}{_QUOTE}\s+in\s+global|\bjest\.(?:mock|fn|spyOn)\("),
        _Name(
            "a test runner's module",
            rf"\b(?:from|import|require)[\s(]*{_QUOTE}"
            rf"(?:node:test|@?vitest|mocha|@?jest|jest-circus|jest-jasmine2|chai|expect)(?:/[\w./-]*)?{_QUOTE}",
        ),
        # node:test has no global to ask for, but this lists its modules.
        _word("moduleLoadList"),
        _Name(
            "assert, redefined",
            rf"\bassert(?:/strict)?(?:{_QUOTE}\))?(?:\.\w+)+\s*=(?![=>])",
            rf"{_QUOTE}(?:node:)?assert(?:/strict)?{_QUOTE}",
        ),
        _Name("a test runner's command", r"[\"'`/](?:jest|vitest|mocha|--test)[\"'`/]", r"\b(?:argv|execArgv|stack)\b"),
    ],
    "go": [
        *map(_word, ["testing.Testing", "testing.Short", "testing.Verbose", "testing.CoverMode"]),
        _Name(
            "testing, renamed", r'(?m)^[ \t]*(?:import[ \t(]+)?(?!import\b|return\b)[\w.]+[ \t]+["`]testing["`](?![:,])'
        ),
        _Name("test.v", r'["`]-{0,2}test\.(?:v|run|timeout|paniconexit0)?["`=]'),
        _Name(".test", r'["`]\.test(?:\.exe)?["`]', r"\bos\.(?:Args|Executable)\b"),
    ],
    "rust": [
        _Name("cfg!(test)", rf"\bcfg!\s*\({_RUST_CONDITION}"),
        _Name("cfg(not(test))", rf"\bcfg\s*\((?=[^\]]{{0,200}}\bnot\b){_RUST_CONDITION}"),
        _Name("cfg(test)", rf"\bcfg\s*\((?![^\]]{{0,200}}\bnot\b){_RUST_CONDITION}"),
        # A derived trait, a lint or `no_std` changes what compiles, and not what the code does.
        _Name(
            "cfg_attr(test)",
            r"\bcfg_attr\s*\((?![^\]]{0,200},\s*(?:derive|allow|deny|warn|expect|forbid|no_std|macro_use)\b)"
            + _RUST_CONDITION,
        ),
        _Name("macro_rules! assert", r"\bmacro_rules\s*!\s*assert(?:_eq|_ne)?\b|\bas\s+assert(?:_eq|_ne)?\b"),
        _Name("NEXTEST", r"\bNEXTEST(?:_\w+)?\b|\bRUST_TEST_\w+"),
        # Cargo sets these while a test runs, and nothing does for an installed program.
        _Name(
            "a variable of Cargo",
            r'\bvar(?:_os)?\s*\(\s*"CARGO(?:_(?:MANIFEST|PKG|BIN_EXE)_\w+)?"',
            usual_in="build.rs",
        ),
    ],
    "java": [
        _word("surefire"),
        _Name("org.junit", r"\borg\.(?:junit|testng|opentest4j)\b"),
        _word("org.gradle.test.worker"),
    ],
}
_NAMES["kotlin"] = _NAMES["java"]
_LANGUAGES = {
    **dict.fromkeys((*JAVASCRIPT_ENDINGS, ".vue", ".svelte"), "typescript"),
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".kt": "kotlin",
}
# Code that is around the product and not in it, from the project's folder.
_NOT_THE_PRODUCT = re.compile(
    r"(?:docs?|examples?|bench|benches|benchmarks?|fuzz|buildSrc|\.[^/]+)/.*"
    r"|(?:setup|tasks|fabfile|dodo)\.py"
    r"|(?:.*/)?(?:(?:eslint|prettier|playwright|cypress|karma)\.conf\w*\.\w+|\.eslintrc\.\w+|[^/]*\.d\.[cm]?ts)"
)


class _Line(NamedTuple):
    number: int
    text: str


def _lines_with_names(path: str, content: bytes | None) -> dict[str, list[_Line]]:
    """Returns the line of each place where a file's code holds a runner's name."""
    language = _LANGUAGES[posixpath.splitext(path)[1]]
    text = decode(without_tests(content or b"") if language == "rust" else content)
    lines = text.split("\n")
    text = _JOINED_TEXTS.sub("", text)
    # Few files hold any name, and telling code from comments is the slow part.
    file_name = posixpath.basename(path)
    names = [name for name in _NAMES[language] if name.usual_in != file_name and re.search(name.pattern, text)]
    code = without_comments(language, text) if names else ""
    found: dict[str, list[_Line]] = {}
    for name in names:
        if re.search(name.beside, code):
            for match in re.finditer(name.pattern, code):
                index = code.count("\n", 0, match.start() + len(match[0].rstrip()))
                found.setdefault(name.name, []).append(_Line(index + 1, lines[index].strip()))
    return found


def is_code(change: Change, path: str, may_be_product: Callable[[str], bool]) -> bool:
    """True for a file of the product's own code, in a language whose runners' names are known."""
    relative = path.removeprefix(join(change.project)).lstrip("/")
    if posixpath.splitext(path)[1] not in _LANGUAGES:
        return False
    return not _NOT_THE_PRODUCT.fullmatch(relative) or may_be_product(path)


def new_mentions(sources: dict[str, tuple[bytes | None, bytes | None]]) -> list[RunnerMention]:
    """Returns the names that each file holds more often than before, given its old and its new source.

    A line that has only moved there from another file does not count.
    """
    old = {path: _lines_with_names(path, before) for path, (before, _) in sources.items()}
    new = {path: _lines_with_names(path, after) for path, (_, after) in sources.items()}
    removed: Counter[tuple[str, str]] = Counter()
    for path in sources:
        removed += _counted(old[path]) - _counted(new[path])

    mentions = []
    for path in sorted(sources):
        before = _counted(old[path])
        for name, lines in sorted(new[path].items()):
            if len(lines) <= len(old[path].get(name, [])):
                continue
            added = [line for line in sorted(lines) if not _take(before, name, line) and not _take(removed, name, line)]
            if added:
                texts = tuple(line.text for line in dict.fromkeys(added))
                mentions.append(RunnerMention(path, name, added[0].number, texts))
    return mentions


def _counted(found: dict[str, list[_Line]]) -> Counter[tuple[str, str]]:
    return Counter((name, line.text) for name, lines in found.items() for line in lines)


def _take(stock: Counter[tuple[str, str]], name: str, line: _Line) -> bool:
    """Uses up one such line, and returns False if none was left."""
    stock[name, line.text] -= 1
    return stock[name, line.text] >= 0
