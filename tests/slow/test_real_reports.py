"""Reports and coverage, as the real runners write them."""

import sys
from pathlib import Path

import pytest
from services import TOOLS, lacking, program

JAVASCRIPT_TESTS = """
let attempts = 0;
describe('cart', () => {
  it('adds', () => {});
  it('fails', () => { throw new Error('\\x1b[31mnot 2\\x1b[0m') });
  it.skip('is skipped', () => {});
  (it.todo || it)('is to do');
  it('passes the second time', () => { if (!attempts++) throw new Error('not yet') });
});
if (typeof jest === 'object') jest.retryTimes(1);
"""


def node_program(name):
    program("node")
    path = TOOLS / "runners/node_modules/.bin" / name
    return path if path.exists() else lacking(f"{name} is not installed")


@pytest.mark.parametrize(
    ("runner", "arguments", "flaky"),
    [
        ("jest", "--config={} --json --outputFile=out", 1),
        ("vitest", "run --globals --no-cache --retry=1 --reporter=json --outputFile=out", 1),
        ("mocha", "a.test.js --retries=1 --reporter=json -O output=out", 1),
        # These two formats keep no trace of a first attempt.
        ("vitest", "run --globals --no-cache --retry=1 --reporter=junit --outputFile=out", 0),
        ("mocha", "a.test.js --retries=1 --reporter=xunit -O output=out", 0),
    ],
)
def test_the_same_tests_give_the_same_facts(project, runner, arguments, flaky):
    project.write("a.test.js", JAVASCRIPT_TESTS)
    facts = project.json(f"run --report out -- {node_program(runner)} {arguments}", None)["facts"]
    counts = {name: facts[name] for name in ("passed", "failed", "errored", "skipped", "flaky")}
    assert counts == {"passed": 2, "failed": 1, "errored": 0, "skipped": 2, "flaky": flaky}
    assert [name[-5:] for name in facts["failing_tests"]] == ["fails"]


# Each has a project's other files, and then its source, whose fourth line no test reaches.
PYTHON = (
    {"test_cart.py": "import cart\ncart.total(1)\n"},
    "cart.py",
    "def total(n):\n    if n:\n        return 1\n    return 0\n",
)
JAVASCRIPT = (
    {"cart.test.js": "require('./cart').total(1);\nglobalThis.it?.('adds', () => {});\n"},
    "cart.js",
    "exports.total = (n) => {\n  if (n)\n    return 1;\n  return 0;\n};\n",
)
GO = (
    {
        "go.mod": "module example.com/shop\ngo 1.19\n",
        "cart/cart_test.go": 'package cart\nimport "testing"\nfunc TestTotal(t *testing.T) { Total(true) }\n',
        "cart/types.go": "package cart\ntype Price int\n",
    },
    "cart/cart.go",
    "package cart\nfunc Total(n bool) int {\n\tif n { return 1 }\n\treturn 0\n}\n",
)


@pytest.mark.parametrize(
    ("language", "tool", "script", "report"),
    [
        (PYTHON, "python", "$0 -m coverage run test_cart.py; $0 -m coverage xml", "coverage.xml"),
        (PYTHON, "python", "$0 -m coverage run test_cart.py; $0 -m coverage lcov", "coverage.lcov"),
        (JAVASCRIPT, "c8", "$0 -r lcovonly node cart.test.js", "coverage/lcov.info"),
        (JAVASCRIPT, "jest", "$0 --config={} --coverage --coverageReporters=cobertura", "coverage/*.xml"),
        (GO, "go", "$0 test -coverprofile=cover.out ./...", "cover.out"),
    ],
    ids=["coverage-xml", "coverage-lcov", "c8", "istanbul", "go"],
)
def test_the_changed_line_that_no_test_reaches(repo, language, tool, script, report):
    files, source_path, source = language
    executable = Path(sys.executable) if tool == "python" else (program if tool == "go" else node_program)(tool)
    repo.write(".gitignore", "coverage*\n.coverage\ncover.out\n__pycache__\n")
    command = f"[sh, -ec, '{script}', {executable}]"
    repo.set_up(f"""
        task_type: t
        required:
          - type: covered_lines
            collect: {{run: {{command: {command}, report: '{report}', isolation: copy}}}}
            expect: facts.changed_coverage.percent == 100
    """)
    repo.git("checkout -q -b work")
    for path, content in {**files, source_path: source}.items():
        repo.write(path, content)
    assert f"changed lines covered; not covered: {source_path}:4;" in repo.attest("check", 1).out
    repo.write(source_path, source.replace("return 0", "").replace("if n { return 1 }", "return 1"))
    repo.attest("check")
