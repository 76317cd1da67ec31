"""Git does not hash the listings of subdirectories that it reads, so attest must."""

import shutil

import pytest


@pytest.fixture(params=[".attest/trees", ".git/objects"])
def forged(request, project):
    """A project with a failing edit in src/, where the edited directory's id leads to the committed listing."""
    project.write("src/state", "good\n")
    project.contract("{task_type: t, required: [{type: test_exit_code, collect: {run: grep -qx good src/state}}]}")
    good = project.git("rev-parse HEAD:src")
    project.write("src/state", "bad\n")
    twin = project.copy_to(project.path.parent / "twin")
    twin.commit()
    bad = twin.git("rev-parse HEAD:src")
    planted = project.path / request.param / bad[:2] / bad[2:]
    planted.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(project.path / ".git/objects" / good[:2] / good[2:], planted)
    return project


@pytest.mark.parametrize("line", ["check --isolated --no-sandbox", "collect diff --candidate", "verify --subject src"])
def test_an_altered_listing_is_refused(forged, line):
    assert "has been altered" in forged.refused(line, "wrong-tree")
