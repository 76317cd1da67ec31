"""Plays an agent's runs through the Python harness, for tests that grade them."""

import attest

RULES = "  behaved:\n    rules:\n      paths: {must_not_change: stray}\n      budget: {calls: 5}\n"


@attest.tool
def look():
    """A tool that does nothing, so that a run has a call."""


def play(project, actor="a", task="t", *, right=True, strays=False, says="done", checks=True, tokens=10, version=None):
    """Plays one run. Its tests pass if `right`, it breaks the rule on paths if `strays`, and it ends with `says`."""
    (project.path.parent / "fail").unlink(missing_ok=True)
    (project.path / "stray").unlink(missing_ok=True)
    with attest.Workspace.open(project.path) as ws:
        with ws.start(task=task, actor=actor, agent_version=version) as run:
            look()
            run.usage(tokens=tokens)
            if strays:
                project.write("stray", "x")
            if not right:
                project.fail_tests()
            run.outcome(says)
        if checks:
            ws.check(run=run.id)
