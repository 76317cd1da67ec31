"""A `paths` rule about a file that nobody watched is unverified, and one about tracked files is not."""

import json

import msgspec
import pytest

from attest.collect.tree.unwatched import shortened
from attest.model.contract.conduct_rules import Paths
from attest.model.statements.trajectory import Changes
from attest.verify.conduct.unwatched import doubts_about_unwatched

SEEN = Changes(
    "first",
    "last",
    [],
    [],
    guarded=["/build/listed", ".git/config"],
    ignored=[".env", "config/key.pem", "build/", ".venv/", "tests/__pycache__/"],
    out_of_sight=[".git/", ".attest/", "vendor/lib/"],
)


def doubts(*patterns, changes=SEEN):
    return [remark.text for remark in doubts_about_unwatched(Paths(None, patterns, False), changes)]


def contract(*patterns):
    return json.dumps({"claims": {"behaved": {"rules": {"paths": {"must_not_change": patterns}}}}})


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        (".env", "git ignores .env"),
        ("*.pem", "git ignores config/key.pem"),
        ("/config/", "git ignores config/key.pem"),
        ("build/*/app", "git ignores build/"),
        (".venv/bin/python", "git ignores .venv/"),
        ("*.pyc", "git ignores tests/__pycache__/"),
        ("app.py", "start the pattern with /"),
        (".git/config", "outside the tree"),
        ("/vendor/lib/a.c", "outside the tree"),
    ],
)
def test_a_pattern_about_an_unwatched_file_is_in_doubt(pattern, words):
    (doubt,) = doubts(pattern)
    assert words in doubt


@pytest.mark.parametrize(
    "pattern", ["/app.py", "/tests/", "tests/**", "/src/**/*.py", "/build/listed", "/config/a.yml"]
)
def test_a_pattern_about_watched_files_is_not(pattern):
    assert doubts(pattern) == []


def test_an_exception_takes_a_file_out_of_the_rule():
    assert doubts("/.env*", "!/.env") == []


def test_an_entry_that_does_not_say_what_was_watched_raises_no_doubt():
    old = msgspec.convert({"first": "a", "last": "b", "changed_files": [], "lost_work": []}, Changes)
    assert doubts(".env", changes=old) == []


def test_too_many_paths_give_way_to_their_folders():
    assert shortened([".env", *(f"src/deep/{number}.o" for number in range(1001))]) == [".env", "src/deep/"]
    everything = Changes("a", "b", [], [], ignored=shortened(map(str, range(1001))))
    assert doubts("/7", changes=everything)


def test_a_stricter_contract_passes_only_on_what_was_watched(project):
    outside = project.path.parent / "outside.txt"
    outside.write_text("a")
    (project.path / "link.txt").symlink_to(outside)
    project.write(".gitignore", ".env\nsecrets/\nlisted.key\n")
    for name in (".env", "secrets/key.pem", "listed.key"):
        project.write(name, "a")
    project.contract(contract("listed.key"))
    project.attest("start --run job --task job --actor worker")
    (project.path / ".env").unlink()
    project.attest("check --run job")

    stricter = project.path.parent / "stricter.yaml"
    stricter.write_text(contract("app.py", "listed.key", "absent.txt"))
    project.attest(f"verify --run job --contract {stricter}")
    for pattern in (".env", "*.pem", "link.txt", ".git/hooks/"):
        stricter.write_text(contract(pattern))
        assert f"nobody watched {pattern}" in project.attest(f"verify --run job --contract {stricter}", 3).out
