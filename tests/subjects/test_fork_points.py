"""Where some work left the default branch."""

import pytest
from project import Project

from attest.errors import AttestError
from attest.subjects.branches import fork_point
from attest.subjects.git import Repository


def fork_of(project):
    return fork_point(Repository(project.path), project.git("rev-parse HEAD"))


def commit(project, text):
    project.write("app.py", text)
    project.commit()
    return project.git("rev-parse HEAD")


def clone(origin, options=""):
    origin.git(f"clone -q {options} file://{origin.path} ../clone")
    return Project(origin.path.parent / "clone")


def test_a_branch_starts_where_it_left_even_if_the_default_has_moved_on(repo):
    fork = repo.git("rev-parse HEAD")
    repo.git("branch work")
    moved_on = commit(repo, "on main")
    assert fork_of(repo) == moved_on
    repo.git("checkout -q work")
    commit(repo, "on the branch")
    assert fork_of(repo) == fork


def test_commits_on_the_local_default_branch_are_part_of_the_work(repo):
    copy = clone(repo)
    commit(copy, "not pushed")
    assert fork_of(copy) == repo.git("rev-parse HEAD")
    copy.git("checkout -q -b work")
    assert fork_of(copy) == repo.git("rev-parse HEAD")


def test_the_branch_that_a_cloned_checkout_was_on_is_not_the_default(repo):
    fork = repo.git("rev-parse HEAD")
    repo.git("checkout -q -b work")
    commit(repo, "on the branch")
    assert fork_of(clone(repo)) == fork


def test_a_shallow_clone_of_a_branch_has_no_base(repo):
    repo.git("checkout -q -b work")
    commit(repo, "on the branch")
    with pytest.raises(AttestError) as refusal:
        fork_of(clone(repo, "--depth 1"))
    assert refusal.value.code == "no-base"
    assert "git fetch --unshallow" in refusal.value.hint
