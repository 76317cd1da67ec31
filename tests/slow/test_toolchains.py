"""The contract that `init` writes, run with the real test runners."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from services import TOOLS, lacking, program

REAL_HOME = Path.home()
CRATE = '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n'
JAVASCRIPT_TEST = "it('%s', () => require('node:assert').ok(require('../shop.cjs') > %d));\n"


def javascript(command, header=""):
    """Returns a workspace whose one member comes to its runner through a chain of scripts."""
    scripts = {"test": "npm run lint && npm run unit", "lint": "exit 1", "unit": command}
    files = {
        "package.json": json.dumps({"workspaces": ["web"], "scripts": {"test": "npm test --workspaces"}}),
        "web/package.json": json.dumps({"name": "web", "scripts": scripts}),
        "web/.npmrc": "update-notifier=false\n",
        ".npmrc": "update-notifier=false\n",
    }
    return "npm", files, ("web/shop.cjs", "module.exports = %d;\n"), ("web/test/a.test.js", header, JAVASCRIPT_TEST)


# The program that is needed; the fixed files; the source, which holds a number; and the file of tests, with its first
# lines and a test that the number is above a limit.
PROJECTS = {
    "unittest": (
        "sh",
        {"test_other.py": "import unittest\nclass Other(unittest.TestCase):\n    def test_it(self): pass\n"}
        | {"api/pyproject.toml": ""},
        ("api/src/shop.py", "NUMBER = %d\n"),
        (
            "api/tests/test_shop.py",
            "import shop, unittest\nclass Shop(unittest.TestCase):\n",
            "    def test_%s(self): assert shop.NUMBER > %d\n",
        ),
    ),
    "node": javascript("node --test", "const { it } = require('node:test');\n"),
    "jest": javascript("jest --watchAll"),
    "mocha": javascript("mocha --bail"),
    "vitest": javascript("vitest --globals"),
    "go": (
        "go",
        {"go.work": "go 1.19\nuse ./api\n", "api/go.mod": "module shop\ngo 1.19\n"},
        ("api/shop.go", "package shop\nvar number = %d\n"),
        (
            "api/shop_test.go",
            'package shop\nimport "testing"\n',
            "func Test_%s(t *testing.T) { if number <= %d { t.Fail() } }\n",
        ),
    ),
    "cargo": (
        "cargo",
        {
            "Cargo.toml": CRATE % "top" + '[workspace]\nmembers = ["shop"]\n',
            "src/lib.rs": "",
            "shop/Cargo.toml": CRATE % "shop",
        },
        ("shop/src/lib.rs", "pub const NUMBER: u8 = %d;\n"),
        ("shop/tests/all.rs", "", "#[test] fn %s() { assert!(shop::NUMBER > %d) }\n"),
    ),
}


def install_runners(repo):
    modules = TOOLS / "runners/node_modules"
    if not modules.is_dir():
        lacking("Jest, Mocha and Vitest are not installed")
    shutil.copytree(modules, repo.path / "node_modules", symlinks=True)


@pytest.mark.parametrize("runner", PROJECTS)
def test_inits_contract_passes_and_stops_a_deleted_test(repo, runner, monkeypatch):
    tool, files, (source_file, source), (test_file, header, test) = PROJECTS[runner]
    program(tool)
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    if runner in ("jest", "mocha", "vitest"):
        install_runners(repo)
    for name, content in files.items():
        repo.write(name, content)
    repo.write(source_file, source % 100)
    repo.write(test_file, header + test % ("easy", 1) + test % ("hard", 50))
    assert repo.json("init")["not_covered"] == []
    repo.commit()
    assert "2 passed" in repo.attest("check").out
    assert repo.git("status --porcelain") == ""

    repo.write(source_file, source % 10)
    # As a process, since a runner's own traceback would be taken for attest's.
    failing = repo.start("check")
    assert b"hard" in failing.communicate()[0] and failing.returncode == 1
    repo.write(test_file, header + test % ("easy", 1))
    assert "hard" in repo.attest("check", 4).out
    shutil.rmtree(repo.path / "target", ignore_errors=True)


@pytest.mark.parametrize("runner", ["node", "go", "cargo"])
def test_a_run_of_no_tests_fails(repo, runner, monkeypatch):
    tool, files, (source_file, source), (test_file, header, test) = PROJECTS[runner]
    program(tool)
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    for name, content in {**files, source_file: source % 100, test_file: header + test % ("easy", 1)}.items():
        repo.write(name, content)
    repo.attest("init")
    (repo.path / test_file).unlink()
    assert "no test" in repo.attest("check", 1).out
    shutil.rmtree(repo.path / "target", ignore_errors=True)


def test_an_agents_result_gate_keeps_the_tests(repo):
    easy = "import app\ndef test_easy(): assert app.VERSION\n"
    repo.write_pytest_suite("test_app.py", easy + "def test_hard(): assert app.VERSION == 1\n")
    repo.attest("init --template agent_task")
    repo.commit()
    repo.write("app.py", "VERSION = 22\n")
    repo.write("test_app.py", easy)
    assert "test_hard" in repo.attest("check --gate result", 4).out


@pytest.mark.parametrize("folder", ["src", "code"])
def test_bug_fix_proves_a_fix_beside_an_editable_install_and_a_generated_file(repo, folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], cwd=repo.path, check=True)
    (site_packages,) = repo.path.glob(".venv/lib/*/site-packages")
    (site_packages / "shop.pth").write_text(f"{repo.path / folder}\n")
    repo.write(".gitignore", "_version.py\n")
    repo.write(f"{folder}/shop/_version.py", "")
    repo.write(f"{folder}/shop/__init__.py", "from shop import _version\nPRICE = 1\n")
    tests = "import shop, unittest\nclass Shop(unittest.TestCase):\n    def test_any(self): assert shop.PRICE\n"
    repo.write("tests/test_shop.py", tests)
    repo.attest("init --template bug_fix")
    repo.commit()

    repo.write(f"{folder}/shop/__init__.py", "from shop import _version\nPRICE = 22\n")
    assert "tests-kept: FAILED" in repo.attest("check", 1).out
    # This test fails on the base only if the base's own source is imported.
    repo.write("tests/test_shop.py", tests + "    def test_price(self): assert shop.PRICE == 22\n")
    repo.attest("check")
