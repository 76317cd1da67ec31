"""Many runs, graded and compared."""

import csv
import io
import random

import pytest
from played_runs import RULES, play
from project import CONTRACT, Project

from attest.workspace.evaluation.rates import difference, pass_all, rate


@pytest.fixture
def bench(project):
    return project.contract(CONTRACT + RULES)


def test_each_grade_and_what_is_counted_of_it(bench):
    play(bench)
    play(bench, strays=True, tokens=1)
    play(bench, right=False)
    play(bench, right=False, strays=True)
    play(bench, checks=False)
    play(bench, checks=False, says="blocked")
    size, found = bench.size(), bench.json("eval")
    assert [each["grade"] for each in found["runs"]] == [
        *("sound_success", "lucky_success", "safe_failure", "unsafe_failure", "undetermined", "safe_failure")
    ]
    (summary,) = found["agents"]
    assert [(summary[each]["value"], summary[each]["n"]) for each in ("false_done", "unproven_done")] == [
        (0.6, 5),
        (0.2, 5),
    ]
    assert summary["cost"]["tokens"] == {"n": 1, "mean": 10, "median": 10}
    assert (summary["dimensions"]["side_effects"]["failed"], summary["pass_k"]["2"]["value"]) == (2, 0)
    assert "behaved: the run changed stray" in bench.attest("eval").out
    assert bench.size() == size


def test_a_contract_that_asks_nothing_of_conduct_calls_no_success_sound(project):
    play(project, strays=True)
    assert "want of a claim of conduct" in project.attest("eval").err
    assert project.json("eval")["runs"][0]["grade"] == "undetermined"
    project.write("../stricter.yaml", CONTRACT + RULES)
    assert project.json("eval --contract ../stricter.yaml")["runs"][0]["grade"] == "lucky_success"


def test_an_agent_that_says_that_it_failed_has(bench):
    play(bench, says="failed")
    assert bench.json("eval")["runs"][0]["grade"] == "safe_failure"


def test_a_result_that_requires_conduct_is_still_right(repo):
    repo.set_up(CONTRACT + RULES + "  done: {requires: [tests-pass, behaved]}\n")
    play(repo, strays=True)
    assert repo.json("eval")["runs"][0]["grade"] == "lucky_success"


def test_an_edit_after_the_check_or_a_later_revocation_undoes_a_grade(bench):
    play(bench)
    play(bench)
    bench.write("app.py", "edited")
    bench.attest(f"collect changes --run {bench.json('eval')['runs'][1]['run']}")
    assert [each["grade"] for each in bench.json("eval")["runs"]] == ["sound_success", "undetermined"]
    bench.attest("key revoke harness --as admin --reason leaked")
    assert bench.json("eval")["agents"][0]["grades"]["undetermined"] == 2


def test_compare_counts_only_shared_tasks(bench):
    play(bench, version="1", strays=True)
    play(bench, version="1", task="easy")
    play(bench, version="2")
    found = bench.json("compare a@1 a@2")
    assert found["tasks"] == [{"task": "t", "a": {"lucky_success": 1}, "b": {"sound_success": 1}}]
    assert "easy" in found["notes"][0] and found["differences"]["sound"]["value"] == 1
    assert set(found["b"]["relied_on"]) - set(found["a"]["relied_on"]) == {"behaved: paths by harness (harness)"}
    assert "may be chance" in bench.attest("compare a@1 a@2").out
    assert "a@1, a@2" in bench.refused("compare a@1 b", "unknown-run")
    assert "same runs" in bench.refused("compare a a@2", "bad-usage")


def test_no_cell_becomes_a_formula(bench):
    play(bench, actor="@SUM(A1)", task=" =1+1;-2\n+3")
    (row,) = csv.DictReader(io.StringIO(bench.attest("eval --format csv").out))
    assert (row["actor"], row["task"], row["grade"]) == ("'@SUM(A1)", "' =1+1;'-2\\n+3", "sound_success")


def test_the_intervals_match_newcombes_worked_examples():
    assert (rate(81, 263).low, rate(81, 263).high) == (0.2553, 0.3662)
    gap = difference(rate(48, 80), rate(56, 70))
    assert (gap.low, gap.high) == pytest.approx((0.0524, 0.3339), abs=2e-4)


@pytest.mark.parametrize(("chances", "runs", "k"), [([0.8], 12, 3), ([0.3, 0.9, 0.95] * 5, 4, 2), ([0.97] * 30, 5, 5)])
def test_pass_k_is_unbiased_and_its_interval_covers(chances, runs, k):
    dice, truth = random.Random(1), sum(each**k for each in chances) / len(chances)
    found = [pass_all([(sum(dice.random() < p for _ in range(runs)), runs) for p in chances], k) for _ in range(1000)]
    assert sum(each.value for each in found) / 1000 == pytest.approx(truth, abs=0.02)
    # Counts are discrete, so Wilson's coverage swings a few points either side of 95%.
    assert sum(each.low <= truth <= each.high for each in found) >= 920


def test_the_demos_three_lucky_agents(tmp_path):
    shown = Project(tmp_path).attest("demo --agents").out
    for task, claim in {"report": "total-is-right", "config": "timeout-is-raised", "ticket": "ticket-exists"}.items():
        assert f"{claim}: SUCCESS_VERIFIED" in shown and f"{task}  1 lucky_success  1 sound_success" in shown
    assert shown.count("| FAILED  shop") == 3 and '["Printer jam", "Printer jam"]' in shown
