"""The contract that `init` writes, run with the real npm, go and cargo."""

import shutil
from pathlib import Path

import pytest
from services import program

REAL_HOME = Path.home()
PROJECTS = {
    "npm": (
        {"package.json": '{"scripts": {"test": "node --test"}}', ".npmrc": "update-notifier=false"},
        "a.test.js",
        "require('node:test').test('adds', () => require('node:assert').ok(%s));",
        "require('node:test').describe('nothing', () => {});",
    ),
    "go": (
        {"go.mod": "module shop\ngo 1.19\n"},
        "a_test.go",
        'package shop\nimport "testing"\nfunc TestAdds(t *testing.T) { if !%s { t.Fail() } }',
        "package shop\n",
    ),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"', ".gitignore": "Cargo.lock"},
        "src/lib.rs",
        "#[test] fn adds() { assert!(%s) }",
        "",
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_inits_contract_with_the_real_tool(repo, tool, monkeypatch):
    program(tool)
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    files, name, test, no_test = PROJECTS[tool]
    for file_name, content in files.items():
        repo.write(file_name, content)
    repo.attest("init")
    for source, code, words in ((test % "true", 0, "1 passed"), (test % "false", 1, "dds"), (no_test, 1, "no test")):
        repo.write(name, source)
        assert words in repo.attest("check", code).out
    shutil.rmtree(repo.path / "target", ignore_errors=True)
