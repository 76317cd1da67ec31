"""A release, installed from the repository's history, beside the present code."""

import json

import pytest
from installations import RELEASES, Installation
from project import CHECKOUT


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """Each release in turn."""
    return Installation.of_commit(request.param, tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def present():
    """The code in this checkout."""
    return Installation.present()


def surface_of(installation):
    return json.loads(installation.python(CHECKOUT / "tests/support/programs/surface.py"))


@pytest.fixture(scope="session")
def released_surface(release):
    """The commands, flags and Python names that the release offered."""
    return surface_of(release)


@pytest.fixture(scope="session")
def present_surface(present):
    """The same, of the present code."""
    return surface_of(present)
