"""Exports a project's log as static files, for tests that read such a copy."""

import attest

AUDIT = "log audit ../public --trust ../trust.yaml"
EXPORT = "log export ../public --envelopes"


def publish(project):
    """Logs one check, and writes its receipt, the trust file and a copy of the log beside the project."""
    project.attest("check --receipt ../receipt.json")
    project.write("../trust.yaml", project.attest("trust export").out)
    project.attest(EXPORT)
    return project


def grow(project, count):
    """Logs `count` notes, each on a subject of its own."""
    with attest.Workspace.open(project.path) as ws, ws.batch():
        for number in range(count):
            ws.record(type="note", subject=f"name:order/{number}")
