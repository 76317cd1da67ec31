"""A verdict on a run takes in how its work stood in other worktrees."""

from sim import OTHER_TREE, TREE

from attest.model.statements.predicates import CaptureMethod
from attest.model.statements.subject import RUN, Subject
from attest.verify.versions import NEWEST_RULES

IN_RUN = {"scope": {"run_id": "r1"}}


def logs_result(sim, unmet, by="harness", *, name="side", tree=OTHER_TREE):
    return sim.evidence(
        by,
        about=[Subject.labelled(RUN, "r1")],
        method=CaptureMethod("worktree", {}),
        type="worktree_result",
        provides=[],
        claims=[],
        polarity="refutes" if unmet else "supports",
        facts={"name": name, "label": f"the worktree {name}", "tree": tree.ref, "unmet": unmet},
        **IN_RUN,
    )


def test_bad_news_stands_until_a_verifier_has_later_news_of_the_same_worktree(sim):
    sim.passes(**IN_RUN)
    logs_result(sim, {"c": "FAILED"})
    assert sim.status(rules=NEWEST_RULES.without("worktrees"), **IN_RUN) == "VERIFIED"
    logs_result(sim, {}, "agent")
    logs_result(sim, {}, "ci")
    logs_result(sim, {}, name="another")
    assert "the worktree side, where c is FAILED" in sim.judge(**IN_RUN).notes[0]
    mended = logs_result(sim, {})
    assert sim.status(**IN_RUN) == "VERIFIED"
    sim.withdraw(mended)
    assert sim.status(**IN_RUN) == "FAILED"


def test_only_a_clearing_lifts_it(sim):
    sim.passes(**IN_RUN)
    failed = logs_result(sim, {"c": "FAILED"})
    sim.withdraw(failed)
    assert sim.status(**IN_RUN) == "FAILED"
    sim.clear(failed)
    assert sim.status(**IN_RUN) == "VERIFIED"


def test_the_tree_that_is_asked_about_is_judged_afresh(sim):
    logs_result(sim, {"c": "SUCCESS_UNVERIFIED"}, tree=TREE)
    sim.passes(**IN_RUN)
    assert sim.status(**IN_RUN) == "VERIFIED"


def test_a_result_that_cannot_be_read_is_not_good_news(sim):
    sim.passes(**IN_RUN)
    logs_result(sim, {"c": "no such status"})
    assert "an unknown place" in sim.judge(**IN_RUN).notes[0]
    assert sim.status(**IN_RUN) == "UNVERIFIED"
