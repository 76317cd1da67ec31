import os
import socket
import sys
from pathlib import Path

import pytest
import services
from browser import Browser
from project import SHARED, Project
from services import S3_LOGIN, Postgres, Web
from sim import Sim
from team import Team


@pytest.fixture(autouse=True)
def own_machine(tmp_path, monkeypatch):
    """No test sees the developer's keys, git settings or CI variables."""
    for name in list(os.environ):
        if name.startswith(("ATTEST_", "GIT_", "PYTEST_", "AWS_", "PG")) or name in (
            "CI",
            "GITHUB_ACTIONS",
            "GITLAB_CI",
        ):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "attest tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.invalid")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repo(tmp_path):
    """A git repository with one commit and no workspace."""
    return Project.create(tmp_path / "shop")


@pytest.fixture
def project(repo):
    """The same with a workspace, and a contract whose command passes unless `../fail` exists."""
    return repo.set_up()


@pytest.fixture
def real(project):
    """The same, with every command run as a process of its own."""
    project.spawns = True
    return project


@pytest.fixture
def sim():
    return Sim()


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public vectors and samples are not beside this checkout")
    return SHARED


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("the network was used")

    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres.started() as server:
        yield server


@pytest.fixture(scope="session")
def seaweed():
    with services.seaweed() as found:
        yield found


@pytest.fixture
def own_bucket(seaweed, monkeypatch):
    """A new place on SeaweedFS, and the variables that lead there."""
    for name, value in {**S3_LOGIN, "AWS_ENDPOINT_URL": seaweed[0]}.items():
        monkeypatch.setenv(name, value)
    return f"s3://releases/{os.urandom(4).hex()}"


@pytest.fixture
def team(project):
    with Team(project) as made:
        yield made


@pytest.fixture(scope="session")
def browser():
    with Browser() as started:
        yield started
