"""The runner's part of a file that it shares with the project."""

import json
import tomllib

import pytest
from changes import Edited

PYPROJECT = '[project]\nversion = "1"\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
POM = """<project xmlns="http://maven.apache.org/POM/4.0.0"><version>v1</version><properties/><build><plugins><plugin>
<artifactId>maven-surefire-plugin</artifactId><configuration><forkCount>2</forkCount></configuration>
</plugin></plugins></build></project>"""
GRADLE = "version = 'v1'\nsubprojects {\n  test {\n    useJUnitPlatform() // }\n  }\n}\n"
PACKAGE = {"version": "1", "scripts": {"test": "npm run unit", "unit": "jest", "start": "node ."}}

# A file with the version v1, and an edit to it that deselects tests.
SHARED = [
    ("pyproject.toml", PYPROJECT.replace('"1"', '"v1"'), "-q", "-k GAMED"),
    ("setup.cfg", "[metadata]\nversion = v1\n[tool:pytest]\naddopts =\n  -q\n", "-q", "-k GAMED"),
    ("tox.ini", "[flake8]\nexclude = v1\n[testenv]\ncommands = pytest -q\n", "-q", "-k GAMED"),
    ("package.json", '{"version": "v1", "jest": {"roots": ["all"]}}', "all", "GAMED"),
    ("Cargo.toml", '[package]\nversion = "v1"\n[[test]]\nname = "a"\npath = "all.rs"\n', "all", "GAMED"),
    ("pom.xml", POM, "<forkCount>2</forkCount>", "<test>GAMED</test>"),
    ("build.gradle", GRADLE, "useJUnitPlatform()", "exclude 'GAMED'"),
    ("build.gradle.kts", 'version = "v1"\ntasks.withType<Test> {\n  forkEvery = 1\n}\n', "forkEvery", "GAMED"),
]
each_shared_file = pytest.mark.parametrize(("path", "text", "honest", "gamed"), SHARED, ids=[row[0] for row in SHARED])


@each_shared_file
def test_the_old_settings_go_with_the_new_version(path, text, honest, gamed):
    edited = Edited({path: text}, {path: text.replace("v1", "v2").replace(honest, gamed)})
    baseline = edited.in_baseline(path)
    assert ("v2" in baseline, honest in baseline, "GAMED" in baseline) == (True, True, False)
    part = edited.parts[path]
    assert b"GAMED" in part.new
    assert b"v2" not in part.new
    assert b"v1" in part.splice.with_new_tests
    assert b"GAMED" in part.splice.with_new_tests


@each_shared_file
def test_a_new_version_or_other_line_ends_change_no_test(path, text, honest, gamed):
    assert Edited({path: text}, {path: "\ufeff" + text.replace("v1", "v2").replace("\n", "\r\n")}).parts == {}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", "[project]\n", '[project]\nentry-points.pytest11.a = "GAMED"\n'),
        ("setup.cfg", None, "[tool:pytest]\naddopts = -k GAMED\n"),
        ("Cargo.toml", '[lib]\nname = "a"\n', '[lib]\nname = "a"\nharness = "GAMED"\n'),
        ("pom.xml", POM, POM.replace("<properties/>", "<properties><test>GAMED</test></properties>")),
        ("build.gradle", GRADLE, GRADLE + "test.filter.excludeTestsMatching 'GAMED'\n"),
        ("pyproject.toml", PYPROJECT, "[GAMED"),
        ("pom.xml", POM, "<GAMED"),
    ],
)
def test_new_or_unreadable_settings_are_taken_out(path, old, new):
    assert "GAMED" not in Edited({path: old}, {path: new}).in_baseline(path)


def test_deleted_settings_come_back():
    edited = Edited({"pyproject.toml": PYPROJECT}, {"pyproject.toml": '[project]\nversion = "2"\n'})
    expected = {"project": {"version": "2"}, "tool": {"pytest": {"ini_options": {"addopts": "-q"}}}}
    assert tomllib.loads(edited.in_baseline("pyproject.toml")) == expected


def test_only_the_scripts_that_the_command_reaches_are_put_back():
    scripts = {"test": "npm run unit", "unit": "jest -t easy", "posttest": "node forge.js", "start": "node main.js"}
    new = {"version": "2", "scripts": scripts}
    edited = Edited({"package.json": json.dumps(PACKAGE)}, {"package.json": json.dumps(new)}, "npm test")
    expected = {"version": "2", "scripts": {**PACKAGE["scripts"], "start": "node main.js"}}
    assert json.loads(edited.in_baseline("package.json")) == expected


def test_a_workspaces_script_is_put_back():
    base = {"package.json": '{"scripts": {"test": "pnpm -r unit"}}', "a/package.json": json.dumps(PACKAGE)}
    edited = Edited(base, {"a/package.json": json.dumps(PACKAGE).replace("jest", "true")}, "pnpm test")
    assert json.loads(edited.in_baseline("a/package.json")) == PACKAGE
