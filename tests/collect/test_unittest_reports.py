"""The text that unittest prints, as the real one prints it and as older versions did."""

import subprocess
import sys

import pytest
from report_reading import Read, never_passes_when_cut

RULE = "-" * 70
DOUBLE_RULE = "=" * 70
SUITE = '''
import sys, unittest

class Cart(unittest.TestCase):
    def test_passes(self): pass
    def test_described(self):
        """Adds ... ok."""
        self.assertEqual(1, 2)
    def test_prints(self): sys.stderr.write("noise\\nERROR\\nmore")
    def test_prints_ok_and_skips(self):
        print("ok", file=sys.stderr)
        self.skipTest("it's ... late")
    def test_raises(self): raise KeyError("price")
    def test_fails_twice(self):
        self.addCleanup(lambda: 1 / 0)
        self.fail()
    def test_rows(self):
        for row in range(3):
            with self.subTest(row=row): self.assertEqual(row, 1)
    @unittest.expectedFailure
    def test_known_bug(self): self.fail()
    @unittest.expectedFailure
    def test_mended_bug(self): pass

class Stock(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_never_runs(self): pass
'''
PASSING = """
import unittest

class Cart(unittest.TestCase):
    def test_passes(self): print(%r)
"""


def summary(ran, verdict="OK"):
    return f"\n{RULE}\nRan {ran} tests in 0.001s\n\n{verdict}\n"


def printed_by_unittest(folder, *flags):
    (folder / "test_cart.py").write_text(SUITE)
    (folder / "test_broken.py").write_text("import no_such_module")
    return subprocess.run([sys.executable, "-S", "-m", "unittest", *flags], cwd=folder, capture_output=True).stderr


def test_each_kind_of_result(tmp_path):
    read = Read(tmp_path, printed_by_unittest(tmp_path, "-v"))
    assert {name.removeprefix("test_cart.Cart.test_"): result for name, result in read.results.items()} == {
        "passes": "passed",
        "described": "failed",
        "prints": "passed",
        "prints_ok_and_skips": "skipped",
        "raises": "errored",
        "fails_twice": "errored",
        "rows": "failed",
        "known_bug": "skipped",
        "mended_bug": "failed",
    }
    assert read.groups == {"test_broken": "errored", "test_cart.Stock": "errored"}
    assert read.counts == {"passed": 2, "failed": 3, "errored": 4, "skipped": 2}
    assert "1 != 2" in read.message_of("test_cart.Cart.test_described")
    assert "no_such_module" in read.message_of("test_broken")


def test_without_verbose_the_summary_is_counted_and_no_test_is_listed(tmp_path):
    read = Read(tmp_path, printed_by_unittest(tmp_path))
    assert "test_cart.Cart.test_raises" in read.facts["failing_tests"]
    assert read.tests == []
    assert Read(tmp_path, "..s" + summary(3, "OK (skipped=1)")).counts == {"passed": 2, "skipped": 1}


def test_the_form_before_python_3_11_gives_the_same_names(tmp_path):
    progress = "test_rows (t.A) ... test_b (t.A)\nAdds. ... ok\nskipped 'the next class'\ntest_c (t.C) ... ok\n"
    details = f"\n{DOUBLE_RULE}\nFAIL: test_rows (t.A) (row=0)\n{RULE}\nAssertionError\n"
    read = Read(tmp_path, progress + details + summary(3, "FAILED (failures=1, skipped=1)"))
    assert read.results == {"t.A.test_rows": "failed", "t.A.test_b": "passed", "t.C.test_c": "passed"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (summary(0), "no test passed"),
        (summary(0, "NO TESTS RAN"), "no test passed"),
        ("test_a (t.A) ... skipped 'no'\n" + summary(1, "OK (skipped=1)"), "no test passed"),
        ("test_a (t.A) ... ok\n" + summary(1, "OK (skipped=1)"), "no test passed"),
        ("test_a (t.A) ... ok\n" + summary(1, "FAILED"), "no test explains"),
        ("test_a (t.A) ... ok\n" + summary(2, "FAILED (errors=1)"), "1 of the tests failed"),
        ("test_a (t.A) ... ok\n" + summary(1) + "test_a (t.A) ... ok\n", "did not finish"),
        ("test_a (t.A) ... ok\ntest_exits (t.A) ... ", "failing: t.A.test_exits"),
    ],
)
def test_text_that_refutes(tmp_path, text, problem):
    assert problem in Read(tmp_path, text).problems[0]


def test_a_line_that_only_looks_like_a_test_is_no_pass(tmp_path):
    read = Read(tmp_path, "test_a (t.A) ... ok\ntest_printed (t.A) ... ok\n" + summary(1))
    assert (read.counts, read.tests) == ({"passed": 1}, [])


def test_runs_add_up_and_colours_and_line_ends_do_not_matter(tmp_path):
    run = "test_a (t.A.test_a) ... \x1b[32mok\x1b[0m  \r\n" + summary(1, "\x1b[32mOK\x1b[0m")
    assert Read(tmp_path, run * 2).results == {"t.A.test_a": "passed", "t.A.test_a #2": "passed"}


def test_cut_off_text_never_passes(tmp_path):
    never_passes_when_cut(tmp_path, "test_a (t.A) ... ok\n" + summary(1))


@pytest.mark.parametrize(("printed", "code"), [("ok", 0), ("{'a': 1}", 0), ("<p>", 0), ("1..1\nnot ok 1", 1)])
def test_a_command_reports_on_standard_error(project, printed, code):
    project.write("test_cart.py", "import sys; print('<a warning>', file=sys.stderr)" + PASSING % printed)
    item = project.json(f"run --report - -- {sys.executable} -BS -m unittest -v", None)
    assert (item["facts"]["passed"], item["facts"]["failed"]) == (1, code)


def test_no_other_format_is_read_from_standard_error(project):
    project.write("tap.sh", "printf '1..1\\nok 1\\n' >&2")
    assert "stdout: the report is empty" in project.json("run --report - -- sh tap.sh", 2)["summary"]
