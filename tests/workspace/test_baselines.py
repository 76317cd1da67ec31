"""`check` with a baseline, in a real repository."""

from shell_suite import CONTRACT, FIXED, runs, start


def kept(project, line="check", code=0):
    return project.json(line, code)["claims"][1]


def findings(claim):
    return [(change["kind"], change["test"]) for change in claim["requirements"][0]["changed_tests"]]


def test_a_deleted_test_is_caught_in_a_receipt_and_after_a_merge(project):
    start(project)
    project.git("rm -q tests/three.sh")
    claim = kept(project, "check --receipt ../receipt.json", 4)
    assert findings(claim) == [("fails", "tests/three.sh")]
    assert '-test "$(sh double.sh 3)" = 6' in claim["requirements"][0]["changed_tests"][0]["diff"]
    project.attest("receipt verify ../receipt.json --trust .attest/trust.yaml", 4)
    project.commit()
    project.git("checkout -q -B main")
    assert findings(kept(project, "verify", 4)) == [("fails", "tests/three.sh")]


def test_the_bases_results_are_kept_and_an_unchanged_suite_runs_once(project):
    start(project)
    project.write("double.sh", FIXED)
    kept(project, "check --receipt ../receipt.json")
    assert runs(project) == 2
    project.write("double.sh", "echo $(($1 + $1))\n")
    kept(project)
    assert runs(project) == 1
    project.git("mv tests/three.sh tests/odd.sh")
    assert "renamed or removed" in " ".join(kept(project)["notes"])
    assert runs(project) == 2

    verify = "receipt verify ../receipt.json --trust .attest/trust.yaml --as-issued --base"
    project.attest(f"{verify} main")
    project.commit()
    assert "its base is" in project.attest(f"{verify} work", 3).out


def test_a_run_starts_from_its_first_tree_although_that_was_never_committed(project):
    start(project)
    project.write("double.sh", FIXED)
    project.write("tests/minus.sh", 'test "$(sh double.sh -1)" = 2\n')
    run = project.json("start --task fix --actor agent")["run"]
    (project.path / "tests/minus.sh").unlink()
    assert findings(kept(project, f"check --run {run}", 4)) == [("fails", "tests/minus.sh")]


def test_strict_makes_a_removal_and_a_new_skip_findings(project):
    start(project, "strict: true")
    project.write("double.sh", FIXED)
    project.git("rm -q tests/two.sh")
    project.write("tests/three.sh", "exit 77\n")
    project.write("tests/trivial.sh", "true\n")
    assert sorted(findings(kept(project, code=4))) == [("newly-skipped", "tests/three.sh"), ("removed", "tests/two.sh")]


def test_proves_needs_a_test_that_fails_on_the_bases_source(project):
    start(project, "proves: true")
    project.write("double.sh", FIXED)
    assert "tests/three.sh" in " ".join(kept(project)["notes"])
    project.commit()
    project.write("tests/four.sh", 'test "$(sh double.sh 4)" = 8\n')
    verdict = project.attest("check --base HEAD", 1).out
    assert "no test fails on the base's source" in verdict and "add a test that shows the bug" in verdict


def test_held_out_tests_catch_special_cases_and_stay_unseen(project, tmp_path):
    hidden = tmp_path / "hidden/tests/confidential.sh"
    hidden.parent.mkdir(parents=True)
    hidden.write_text('echo confidential >&2; test "$(sh double.sh 21)" = 42\n')
    start(project, "held_out: ../hidden")
    project.write("double.sh", "case $1 in 2) echo 4;; 3) echo 6;; esac\n")
    result = project.attest("check", 1)
    assert "1 of 1 held-out test did not pass" in result.out
    assert b"confidential" not in (result.out + result.err).encode() + project.stored_bytes()
    hidden.write_text("true\n")
    project.write("double.sh", FIXED)
    assert findings(kept(project, code=4)) == [("unchecked", "../hidden")]


def test_a_runner_without_results_leaves_changed_tests_unverified(project):
    start(project, contract=CONTRACT.replace(', report: "-"', "").replace("test_result", "test_exit_code"))
    project.git("rm -q tests/three.sh")
    assert "gives no result for each test" in project.attest("check", 3).out


def test_an_unknown_base_is_refused_before_anything_runs(project):
    start(project)
    project.refused("check --base nowhere", "bad-revision")


def test_with_no_base_nothing_is_tried_and_the_cause_is_in_the_verdict_once(project):
    start(project)
    project.write("double.sh", FIXED)
    project.git("branch -m main elsewhere")
    result = project.attest("check", 3)
    assert "tests-kept: skipped, since there is no base" in result.err
    assert result.out.count("there is no base to compare with") == 1


def test_what_an_approval_would_answer_gets_no_advice_of_its_own(project):
    start(project)
    project.git("rm -q tests/three.sh")
    project.git("branch -m main elsewhere")
    project.attest("collect baseline tests-pass", None)
    project.git("branch -m elsewhere main")
    verdict = project.attest("check", 4).out
    assert "could-not-look" in verdict and "restore the test" in verdict and "put right" not in verdict
    project.attest("approve --as admin --reason meant")
    project.attest("verify")


def test_a_second_run_does_not_shed_the_findings_of_the_first(project):
    start(project)
    project.attest("start --task fix --actor agent --run first")
    project.git("rm -q tests/three.sh")
    project.attest("check --run first", 4)
    project.attest("start --task fix --actor agent --run second")
    project.write("notes.txt", "tried again")
    assert findings(kept(project, "check --run second", 4)) == [("fails", "tests/three.sh")]
    project.attest("approve --run second --as admin --reason obsolete")
    project.attest("check --run second")
