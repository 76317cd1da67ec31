"""Fingerprints of trees, directories and files."""

import hashlib
import os
import time

import pytest
from project import Project

from attest.errors import AttestError
from attest.subjects.git import Repository
from attest.subjects.resolve import resolve_subject


@pytest.fixture
def repo(tmp_path):
    """Made here and not copied, since git would take every file of a copy as changed, and read it again."""
    return Project.create(tmp_path / "shop")


def tree(project, spec="."):
    return resolve_subject(spec, project.path).ref


def test_evidence_survives_a_commit_and_dies_with_an_edit(project):
    project.write("new.py", "untracked")
    project.attest("check")
    project.commit()
    project.attest("verify --subject git:HEAD")
    project.write("app.py", "VERSION = 2\n")
    assert "passed on another tree: app.py changed since" in project.attest("verify", 3).out


def test_the_fingerprint_is_the_tree_that_a_commit_gives(repo):
    repo.write("dir/caf\xe9 x.txt", "a")
    repo.write(".gitignore", "*.log\n")
    repo.write("ignored.log", "b")
    (repo.path / "link").symlink_to("app.py")
    (repo.path / "tests.sh").chmod(0o755)
    (repo.path / "app.py").unlink()
    before = tree(repo)
    repo.commit()
    assert before == f"gitTree:{repo.git('rev-parse HEAD^{tree}')}" == tree(repo, "git:HEAD")
    assert tree(repo, "dir") == f"gitTree:{repo.git('rev-parse HEAD:dir')}"


def test_fingerprinting_writes_nothing_into_the_repository(project):
    project.write("new.py", "untracked")

    def state():
        return {path: path.read_bytes() for path in (project.path / ".git").rglob("*") if path.is_file()}

    before = state()
    project.attest("check")
    project.attest("collect diff")
    assert state() == before


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook(repo, flag):
    repo.git(f"update-index {flag} app.py")
    assert tree(repo) == tree(repo, "git:HEAD")
    repo.write("app.py", "VERSION = 2\n")
    assert tree(repo) != tree(repo, "git:HEAD")


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_one_that_is_overlooked_and_made_in_the_second_of_staging(repo, flag):
    # Git compares whole seconds. Try again if the two writes fell into different ones.
    staged_at, edited_at = 0, 1
    while staged_at != edited_at:
        repo.git(f"update-index {flag.replace('--', '--no-')} app.py")
        staged_at = int(repo.write("app.py", "VERSION = 2\n").stat().st_ctime)
        repo.git("add app.py")
        repo.git(f"update-index {flag} app.py")
        edited_at = int(repo.write("app.py", "VERSION = 3\n").stat().st_ctime)
    repo.write("other", "unstaged")
    time.sleep(max(0, edited_at + 1.05 - time.time()))
    fingerprint = tree(repo)
    repo.git("rm -q --cached --force --sparse app.py")
    repo.commit()
    assert fingerprint == tree(repo, "git:HEAD")


def test_an_edit_that_keeps_size_and_time(repo):
    path, before = repo.path / "app.py", tree(repo)
    status = path.stat()
    path.write_text("VERSION = 2\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert tree(repo) != before


def test_a_sparse_checkout_is_not_a_deletion(repo):
    repo.write("far/away.py", "x")
    repo.commit()
    repo.git("sparse-checkout set near")
    assert not (repo.path / "far").exists() and tree(repo) == tree(repo, "git:HEAD")


@pytest.mark.parametrize("name", ["app.py", "untracked.py"])
def test_an_edit_inside_a_submodule(repo, tmp_path, name):
    Project.create(tmp_path / "library")
    repo.git("-c protocol.file.allow=always submodule add ../library library")
    repo.commit()
    assert tree(repo) == tree(repo, "git:HEAD")
    repo.write(f"library/{name}", "edited")
    assert tree(repo) != tree(repo, "git:HEAD")


def test_variables_that_git_sets_for_hooks_do_not_redirect(repo, tmp_path, monkeypatch):
    other = Project.create(tmp_path / "other")
    repo.write("app.py", "mine")
    before = tree(repo)
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(other.path))
    assert tree(repo) == before


def test_a_linked_worktree_and_a_repository_without_commits(repo, tmp_path):
    repo.git("worktree add -q ../linked")
    assert tree(Project(tmp_path / "linked")) == tree(repo)
    empty = Project(tmp_path / "empty")
    empty.write("a", "a")
    empty.git("init -q")
    assert tree(empty).startswith("gitTree:")


def test_a_plain_directory_has_a_dirhash(tmp_path):
    plain = Project(tmp_path / "plain")
    plain.write("a/b.txt", "one")
    line = f"{hashlib.sha256(b'one').hexdigest()}  a/b.txt\n"
    assert tree(plain) == f"dirHash:{hashlib.sha256(line.encode()).hexdigest()}"
    plain.write("attest.yaml", "task_type: t\nrequired: [{type: command, collect: {run: 'true'}}]")
    plain.attest("init")
    plain.attest("check")
    plain.write("a/b.txt", "two")
    plain.attest("verify", 3)


def test_aliases_name_one_subject(repo):
    digest = hashlib.sha256(repo.read("app.py").encode()).hexdigest()
    specs = ["app.py", "./app.py", f"sha256:{digest.upper()}", f"registry.example:5000/app@sha256:{digest}"]
    assert {tree(repo, spec) for spec in specs} == {f"sha256:{digest}"}
    assert tree(repo, "name:caf\xe9") == tree(repo, "name:cafe\u0301")


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        *((spec, "bad-subject") for spec in ("", "absent", "sha256:abc", "name:", "app@sha256:12")),
        *((spec, "bad-revision") for spec in ("git:nowhere", "git:--all", "git:twice")),
    ],
)
def test_a_bad_subject(repo, spec, code):
    repo.git("branch twice")
    repo.git("tag twice")
    with pytest.raises(AttestError) as refusal:
        tree(repo, spec)
    assert refusal.value.code == code


def test_an_empty_git_folder_further_up_is_no_repository(repo):
    (repo.path / "docs/.git").mkdir(parents=True)
    assert Repository.containing(repo.path / "docs").top == repo.path
