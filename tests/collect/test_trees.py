"""Evidence counts only for the tree that a collector really looked at: that one, all of it, and unchanged."""

import json

import pytest
from project import COMMAND, Project, junit


def runs(project, script, settings=""):
    project.write("tests.sh", script)
    return project.contract(
        f"task_type: t\nrequired: [{{type: command, collect: {{run: {{command: {COMMAND}{settings}}}}}}}]"
    )


def changed_files(project):
    """Returns the `tree_changed` of the newest item of evidence."""
    newest = project.json("list --kind evidence")["entries"][-1]["id"]
    return project.json(f"show {newest}")["statement"]["predicate"]["provenance"].get("treeChanged", [])


class TestAnotherTree:
    @pytest.mark.parametrize(
        "line",
        [
            "collect file app.py",
            "collect diff",
            "collect report report.xml",
            "collect sbom sbom.json",
            "collect span notes.txt --quote 'some words'",
            "collect sql 'SELECT 1' --database empty.db",
        ],
    )
    @pytest.mark.parametrize("subject", ["git:HEAD", "old"])
    def test_this_trees_files_say_nothing_of_it(self, project, line, subject):
        project.write("old/app.py", "VERSION = 0\n")
        project.write("report.xml", junit("pass"))
        project.write("sbom.json", json.dumps({"bomFormat": "CycloneDX", "specVersion": "1.5", "components": []}))
        project.write("notes.txt", "Here are some words.")
        project.write("empty.db", "")
        project.refused(f"{line} --candidate --subject {subject}", "wrong-tree")

    def test_a_folder_passes_only_on_what_is_inside_it(self, project):
        project.write("old/app.py", "VERSION = 0\n")
        assert "not inside the subject" in project.refused("check --subject old", "wrong-tree")
        project.attest("collect file old/app.py --subject old --candidate")
        project.attest("run --subject . --candidate -- true", cwd="old")

    def test_a_file_from_elsewhere_may_be_about_any_tree(self, project):
        project.write("../report.xml", junit("pass"))
        project.write("app.py", "VERSION = 2\n")
        project.attest("collect report ../report.xml --subject git:HEAD --candidate")

    def test_a_report_does_not_make_the_tree_another(self, project):
        project.write("report.xml", junit("pass"))
        project.attest("collect report report.xml --subject git:HEAD --candidate")


def test_a_nested_submodule_must_be_checked_out(project, tmp_path):
    add = "-c protocol.file.allow=always submodule"
    Project.create(tmp_path / "inner")
    library = Project.create(tmp_path / "library")
    library.git(f"{add} add ../inner inner")
    library.commit()
    project.git(f"{add} add ../library lib")
    runs(project, "touch lib/inner/app.py")
    for line in ("check", "check --isolated --no-sandbox"):
        message = project.refused(line, "wrong-tree")
        assert "lib/inner" in message and "git submodule update --init --recursive" in message
    assert "lacks the submodule" in project.attest("run --candidate -- true").err
    assert changed_files(project) == ["lib/inner"]
    project.write("../any.yaml", "{task_type: t, required: [command]}")
    project.attest("run --contract ../any.yaml --subject name:site -- true")
    project.attest("verify --contract ../any.yaml --subject name:site")
    assert project.evidence("verify --contract ../any.yaml") == []

    project.git(f"{add} update --init --recursive")
    project.attest("check", 3)
    assert changed_files(project) == ["lib/inner/app.py"]


@pytest.mark.parametrize("check", ["check", "check --isolated --no-sandbox"])
def test_scratch_files_stay_out_of_the_tree(project, monkeypatch, check):
    runs(project, 'test -z "$(ls -A tmp)" && ! git rev-parse --show-prefix | grep -q . && echo 1', ", json_facts: true")
    (project.path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(project.path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", None)
    project.attest(check)


class TestChangesDuringARun:
    @pytest.mark.parametrize(
        "script",
        [
            "echo 2 >> app.py",
            "rm app.py",
            "chmod +x app.py",
            "cp app.py ../kept; echo 2 > app.py; cat ../kept > app.py",
            "cp -p app.py ../kept; echo 2 > app.py; cp -p ../kept app.py",
            "mv app.py ../kept; echo 2 > app.py; mv ../kept app.py",
        ],
    )
    def test_the_pass_supports_nothing(self, project, script):
        result = runs(project, script).attest(f"run -- {COMMAND}")
        assert "app.py" in result.err and "may_change" in result.err
        assert [item["reason"] for item in project.evidence("verify --subject git:HEAD")] == ["tree-changed"]

    def test_in_a_clean_copy_only_the_copy_counts(self, project):
        runs(project, f"echo 2 >> tests.sh; echo 2 >> {project.path}/app.py; exit")
        project.attest("check --isolated --no-sandbox", 3)
        assert changed_files(project) == ["tests.sh"]

    def test_outside_git_twenty_files_are_named(self, tmp_path):
        plain = Project(tmp_path / "plain")
        for number in range(25):
            plain.write(f"{number}.txt", "")
        plain.attest("init")
        plain.attest("run --candidate -- sh -c 'rm *.txt'")
        assert len(changed_files(plain)) == 20

    def test_a_subject_that_git_ignores_is_watched_too(self, project):
        project.write(".gitignore", "site/\n")
        project.write("site/index.html", "")
        project.attest("run --candidate --subject . -- rm index.html", cwd="site")
        assert changed_files(project) == ["site/index.html"]

    @pytest.mark.parametrize("subject", ["dist/app", "digest:dist/app", "../app"])
    def test_so_is_a_file_that_the_command_builds_again(self, project, subject):
        name = subject.removeprefix("digest:")
        project.write(".gitignore", "dist/\n")
        project.write(name, "a" * 64)
        for letter, changed in [("a", []), ("b", [name])]:
            project.attest(f"run --candidate --subject {subject} -- sh -c 'printf {letter * 64} > {name}'")
            assert changed_files(project) == changed

    def test_in_a_clean_copy_too(self, project):
        project.write(".gitignore", "dist/\n")
        project.write("dist/app", "old")
        project.write("tests.sh", 'echo new > "$1"')
        project.contract("{task_type: t, required: [{type: command, collect: {run: sh tests.sh dist/app}}]}")
        evidence = project.evidence("check --isolated --no-sandbox --subject dist/app")
        assert [item["reason"] for item in evidence] == ["tree-changed"]

    def test_what_does_not_count(self, project):
        for name in ("built", "generated/a.py"):
            project.write(name, "")
        script = "echo 1 | tee new built generated/a.py; ln app.py ../link"
        runs(project, script, ", output: built, may_change: generated/").attest(f"run -- {COMMAND}")
        project.attest("verify --subject git:HEAD")

    def test_nobody_grants_it_to_themselves(self, project):
        runs(project, "touch app.py").attest(f"run --may-change app.py -- {COMMAND}")
        assert [item["reason"] for item in project.evidence()] == ["wrong-method"]

    def test_a_pattern_that_matches_nothing_is_refused(self, project):
        assert "would match no path" in project.refused("run --may-change ./app.py -- true", "bad-usage")


class TestIncrementalBuilds:
    SCRIPT = "test -e ../app || cp app.py ../app"

    def test_an_output_that_this_tree_gave_before_counts(self, project):
        runs(project, self.SCRIPT, ", output: ../app").attest("check")
        assert "an earlier build of this tree" in project.attest("check").err

    @pytest.mark.parametrize("change", ["tree", "bytes", "scope", "revoked"])
    def test_any_other_left_over_output_refutes(self, project, change):
        build = runs(project, self.SCRIPT, ", output: ../app").attest(f"run -- {COMMAND}")
        if change == "tree":
            project.write("app.py", "VERSION = 2\n")
        elif change == "bytes":
            project.write("../app", "forged")
        elif change == "revoked":
            project.attest(f"revoke {build.id} --as admin --reason mistake")
        scope = "--scope flavour=debug" if change == "scope" else ""
        item = project.json(f"run {scope} -- {COMMAND}", 2)
        assert item["polarity"] == "refutes" and "remove_outputs: true" in item["facts"]["problems"][0]

    def test_remove_outputs_has_it_built_again(self, project):
        project.write("../app", "stale")
        runs(project, self.SCRIPT, ", output: ../app, remove_outputs: true").attest("check")
        assert project.read("../app") == project.read("app.py")


def test_an_attempt_is_ended_although_its_report_leaves_the_tree(project):
    project.write("report.xml", "not a report yet")
    project.write("../report.xml", junit("pass"))
    project.attest("run --candidate --report report.xml -- cp ../report.xml .")
    assert [entry["kind"] for entry in project.json("list")["entries"]] == ["evidence"]
