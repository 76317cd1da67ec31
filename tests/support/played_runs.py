"""Plays an agent's runs through the Python harness, for tests that grade them."""

import attest

RULES = "  behaved:\n    rules:\n      paths: {must_not_change: stray}\n      budget: {calls: 5}\n"


@attest.tool
def look():
    pass


def play(project, actor="a", task="t", *, right=True, strays=False, says="done", checks=True, tokens=10, version=None):
    (project.path.parent / "fail").unlink(missing_ok=True)
    (project.path / "stray").unlink(missing_ok=True)
    with attest.Workspace.open(project.path) as ws:
        with ws.start(task=task, actor=actor, agent_version=version) as run:
            look()
            run.usage(tokens=tokens)
            strays and project.write("stray", "x")
            right or project.fail_tests()
            run.outcome(says)
        checks and ws.check(run=run.id)
