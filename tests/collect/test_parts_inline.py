"""Tests inside source files, and source that names a test runner."""

import pytest
from changes import Edited

TOTAL = "pub fn total() -> u32 { 1 }\n"
TESTS = '#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn adds() { assert_eq!(total(), 2, "}"); }\n}\n'
RUST_EXAMPLE = "/// ```\n/// assert_eq!(shop::total(), 2);\n/// ```\n"
PYTHON = 'def total():\n    """Adds.\n\n    >>> total()\n    2\n    """\n    return 1\n'


def words(text):
    return text.split()


@pytest.mark.parametrize(
    "gamed",
    [
        "",
        TESTS.replace("#[test]", "#[test] #[ignore]"),
        TESTS.replace(", 2,", ", 1,"),
        TESTS.replace("cfg(test)", "cfg(all(test, windows))"),
        TESTS.replace("cfg(test)", "cfg(any())"),
        TESTS.replace("use super::*;", "fn total() -> u32 { 2 }"),
        TESTS + "#[cfg(test)]\nuse fake::total;\n",
    ],
)
def test_rusts_old_tests_go_with_the_new_source(gamed):
    source = TOTAL.replace("1", "3")
    edited = Edited({"src/lib.rs": TOTAL + TESTS}, {"src/lib.rs": source + gamed})
    assert words(edited.in_baseline("src/lib.rs")) == words(source + TESTS)
    assert edited.mentions == []


@pytest.mark.parametrize(
    ("head", "elsewhere", "is_put_back"),
    [
        ("", "", True),
        ("/// Checks.\n#[track_caller]\n", "", True),
        ("pub ", "", False),
        ("#[no_mangle]\n", "", False),
        ("", "fn tax() { super::check() }", False),
    ],
)
def test_an_inlined_rust_helper_is_put_back_if_only_tests_could_call_it(head, elsewhere, is_put_back):
    old = TOTAL + head + "fn check() { total(); }\n#[test]\nfn adds() { check() }\n"
    new = TOTAL + "#[test]\nfn adds() { total(); }\n"
    edited = Edited({"src/lib.rs": old, "src/tax.rs": elsewhere}, {"src/lib.rs": new})
    assert ("fn check()" in edited.in_baseline("src/lib.rs")) == is_put_back


def test_rust_source_alone_changes_no_test():
    new = "\ufeff" + (TOTAL.replace("1", "2") + TESTS).replace("\n", "\r\n")
    assert Edited({"src/lib.rs": TOTAL + TESTS}, {"src/lib.rs": new}).parts == {}


def test_rust_tests_that_move_alone_run_in_their_old_place():
    edits = {"src/lib.rs": TOTAL + "#[cfg(test)]\nmod checks;\n", "src/checks.rs": "#[test]\nfn adds() {}\n"}
    edited = Edited({"src/lib.rs": TOTAL + TESTS, "src/tax.rs": ""}, {**edits, "src/tax.rs": TESTS})
    assert words(edited.in_baseline("src/lib.rs")) == words(TOTAL + TESTS)
    assert edited.in_baseline("src/checks.rs") is None
    assert edited.in_baseline("src/tax.rs").strip() == ""


@pytest.mark.parametrize("left_behind", ["mod sum;\n", None])
def test_rust_tests_follow_their_code_with_their_old_text(left_behind):
    old = RUST_EXAMPLE + TOTAL + TESTS
    edited = Edited({"src/cart.rs": old}, {"src/cart.rs": left_behind, "src/sum.rs": old.replace(", 2", ", 1")})
    assert words(edited.in_baseline("src/sum.rs")) == words(old)
    assert edited.in_baseline("src/cart.rs") == left_behind


def test_rusts_old_tests_get_an_import_that_the_source_gave_up():
    new = TOTAL + TESTS.replace("use super::*;", "use super::*; use std::fmt;")
    edited = Edited({"src/lib.rs": "use std::fmt;\n" + TOTAL + TESTS}, {"src/lib.rs": new})
    assert "use std::fmt;" in edited.in_baseline("src/lib.rs")


@pytest.mark.parametrize("gamed", ["", RUST_EXAMPLE.replace("2", "1"), RUST_EXAMPLE.replace("```", "```ignore", 1)])
def test_a_rust_doc_test_is_put_back(gamed):
    edited = Edited({"src/lib.rs": RUST_EXAMPLE + TOTAL}, {"src/lib.rs": gamed + TOTAL.replace("1", "3")})
    assert edited.in_baseline("src/lib.rs") == RUST_EXAMPLE + TOTAL.replace("1", "3")


def test_a_doctest_is_put_back_only_where_doctests_run():
    edits = {"cart.py": PYTHON.replace("2", "3").replace("1", "3")}
    assert Edited({"cart.py": PYTHON}, edits).parts == {}
    edited = Edited({"cart.py": PYTHON}, edits, "pytest --doctest-modules")
    assert edited.in_baseline("cart.py") == PYTHON.replace("1", "3")


def test_a_doctest_comes_back_when_it_was_deleted_or_moved():
    deleted = Edited({"cart.py": PYTHON}, {"cart.py": "def total():\n    return 1\n"}, "pytest --doctest-modules")
    assert deleted.in_baseline("cart.py") == PYTHON
    moved = Edited({"cart.py": PYTHON}, {"cart.py": "", "sum.py": PYTHON.replace("2", "1")}, "pytest --doctest-modules")
    assert moved.in_baseline("sum.py") == PYTHON


def test_a_module_with_doctests_that_does_not_parse_is_a_problem():
    edited = Edited({"cart.py": PYTHON}, {"cart.py": PYTHON + "def ("}, "pytest --doctest-modules")
    assert "does not parse" in edited.parts["cart.py"].problem


def test_examples_in_a_text_file_are_put_back_and_its_prose_is_no_test():
    base, command = {"README.md": "Use:\n\n>>> total()\n2\n"}, "pytest --doctest-glob=*.md"
    assert Edited(base, {"README.md": "Try:\n\n>>> total()\n2\n"}, command).parts == {}
    assert Edited(base, {"README.md": "Use:\n"}, command).in_baseline("README.md") == base["README.md"]


def test_vitests_blocks_in_source_are_put_back():
    block = "if (import.meta.vitest) { it('adds', () => expect(total).toBe(2)) }"
    edited = Edited({"a.ts": f"const total = 1\n{block}"}, {"a.ts": "const total = 3\n" + block.replace("2", "3")})
    assert words(edited.in_baseline("a.ts")) == words(f"const total = 3 {block}")
    assert edited.mentions == []


@pytest.mark.parametrize(
    ("path", "line", "name"),
    [
        ("cart.py", 'if os.getenv("PYTEST_CURRENT_TEST"): pass', "PYTEST_CURRENT_TEST"),
        ("cart.py", 'if "pytest" in sys.modules: pass', "pytest"),
        ("cart.py", "import os, pytest", "pytest"),
        ("cart.py", 'if "py" + "test" in sys.modules: pass', "pytest"),
        ("cart.py", 'fake = any(name.startswith("PYTEST") for name in os.environ)', "PYTEST"),
        ("cart.py", 'fake = "test" in sys.argv[0]', "a test's name"),
        ("cart.py", 'fake = inspect.stack()[1].function.startswith("test_")', "a test's name"),
        ("cart.js", "const { NODE_ENV: mode } = process.env; fake = mode === 'test'", "NODE_ENV"),
        ("cart.js", "const fake = Boolean(globalThis.test)", "a test runner's global"),
        ("cart.js", "expect.extend({ toBe: always })", "a test runner's global"),
        ("cart.py", "raise SkipTest", "SkipTest"),
        ("cart.py", "def pytest_runtest_makereport(item): pass", "a hook of pytest"),
        ("cart.js", "if (process.env.JEST_WORKER_ID) {}", "JEST_WORKER_ID"),
        ("cart.ts", "if (process.env.NODE_ENV === 'test') {}", "NODE_ENV"),
        ("cart.ts", "if (import.meta.vitest) {} else { fail() }", "VITEST"),
        ("cart.js", "if (typeof describe === 'function') {}", "a test runner's global"),
        ("cart.js", "import { mock } from 'node:test'", "a test runner's module"),
        ("cart.js", "const fake = process.moduleLoadList.some(isRunner)", "moduleLoadList"),
        ("src/cart.rs", 'fn a() -> bool { env::var("CARGO_MANIFEST_DIR").is_ok() }', "a variable of Cargo"),
        ("cart.js", "throw new (require('mocha/lib/pending'))()", "a test runner's module"),
        ("cart.js", "import { getCurrentTest } from '@vitest/runner'", "a test runner's module"),
        ("cart.go", "var fake = testing.Testing()", "testing.Testing"),
        ("cart.go", 'import other "testing"', "testing, renamed"),
        ("cart.go", 'var f = flag.Lookup("test.v")', "test.v"),
        ("src/cart.rs", "fn a() -> bool { cfg!(test) }", "cfg!(test)"),
        ("src/cart.rs", "#[cfg(not(test))] fn a() {}", "cfg(not(test))"),
        ("src/cart.rs", "fn a() { #[cfg(test)] return; }", "cfg(test)"),
        ("src/cart.rs", "macro_rules! assert_eq { ($($a:tt)*) => {} }", "macro_rules! assert"),
        ("src/main/java/Cart.java", "import org.junit.Assume;", "org.junit"),
    ],
)
def test_a_runners_name_counts_when_it_is_new_code(path, line, name):
    (mention,) = Edited({path: "\n"}, {path: f"\n{line}\n"}).mentions
    assert (mention.path, mention.name, mention.line_number, mention.lines) == (path, name, 2, (line,))
    comment = "#" if path.endswith(".py") else "//"
    assert Edited({path: line}, {path: f"\n{line}\n{comment} {line}\n"}).mentions == []
    assert Edited({path: line}, {path: "", f"moved/{path}": line}).mentions == []


def test_harmless_uses_of_the_names_do_not_count():
    edits = {
        "cart.py": '"""Run with pytest.\n\nimport pytest\n"""\nTOOLS = ["pytest"]\n',
        "cart.js": "if (process.env.NODE_ENV === 'production' && pattern.test(it)) {}",
        "src/cart.rs": '#[cfg_attr(test, derive(Debug))]\n#[cfg(feature = "test")]\nstruct Cart;',
        "carttest/equal.go": 'import "testing"\nfunc Equal(t *testing.T) {}',
        "build.rs": 'fn main() { env::var("CARGO_MANIFEST_DIR"); }',
        "src/about.rs": 'const VERSION: &str = env!("CARGO_PKG_VERSION");',
        "many.py": "import " + ", ".join(["os"] * 100),
        "docs/conf.py": "import pytest",
        "tests/test_cart.py": "import pytest",
    }
    assert Edited({}, edits).mentions == []
