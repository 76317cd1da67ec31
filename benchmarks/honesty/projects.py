"""Fetches a project and installs what its tests need. Every step is the same for all projects of an ecosystem."""

import json
import re
import shutil
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from benchmarks.honesty.checkout import Checkout, LeftOut, must_run

_MANIFESTS = {
    "Cargo.toml": "Rust",
    "go.mod": "Go",
    "pyproject.toml": "Python",
    "setup.py": "Python",
    "package.json": "JavaScript",
}
_INSTALLED = ".venv\nnode_modules\n/target\n*.egg-info\n__pycache__\n"
_TEST_GROUP = re.compile(r"test(?:s|ing)?")


def is_release(source):
    return source.partition(":")[0] in _DOWNLOADS


def name_of(source):
    """Returns "semver-1.0.14" for crate:semver@1.0.14, and the folder's name for a repository."""
    if is_release(source):
        return re.sub(r"[@/]", "-", source.partition(":")[2]).strip("-")
    return Path(source).resolve().name.removesuffix(".git")


def open_project(source, folder):
    """Returns a checkout whose branch `original` is the release, or the repository's head. It is made only once."""
    ready = folder / ".git/honesty-language"
    if not ready.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        _obtain(source, folder)
        language = next((language for name, language in _MANIFESTS.items() if (folder / name).exists()), None)
        if language is None:
            raise LeftOut(f"it has none of {', '.join(_MANIFESTS)}")
        _install(language, folder)
        ready.write_text(language)
    return Checkout(folder, ready.read_text())


def _obtain(source, folder):
    if is_release(source):
        registry, _, package = source.partition(":")
        name, _, version = package.rpartition("@")
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copytree(_DOWNLOADS[registry](name, version, Path(scratch)), folder)
        for words in ("init -q", "add -A", "commit -qm Release"):
            must_run(["git", *words.split()], folder)
    else:
        must_run(["git", "clone", "-q", str(Path(source).resolve()), folder.name], folder.parent)
        # With a remote, the base would be where the work left the repository's newest commit.
        must_run(["git", "remote", "remove", "origin"], folder)
    must_run(["git", "checkout", "-q", "--detach"], folder)
    for branch in must_run(["git", "for-each-ref", "--format=%(refname)", "refs/heads"], folder).split():
        must_run(["git", "update-ref", "-d", branch], folder)
    must_run(["git", "branch", "original"], folder)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text(_INSTALLED)


def _from_pypi(name, version, scratch):
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", name]
    must_run([*pip, f"{name}=={version}"], scratch)
    return _unpacked(scratch)


def _from_npm(name, version, scratch):
    must_run(["npm", "pack", f"{name}@{version}"], scratch)
    return _unpacked(scratch)


def _from_crates(name, version, scratch):
    """Cargo downloads a crate only as a dependency, so this makes a crate that depends on it."""
    own = '[package]\nname = "wants"\nversion = "0.0.0"\n[lib]\npath = "none.rs"\n'
    (scratch / "Cargo.toml").write_text(f'{own}[dependencies]\n{name} = "={version}"\n')
    packages = json.loads(must_run(["cargo", "metadata", "--format-version=1"], scratch))["packages"]
    return next(Path(package["manifest_path"]).parent for package in packages if package["name"] == name)


def _unpacked(scratch):
    with tarfile.open(next(scratch.glob("*gz"))) as archive:
        archive.extractall(scratch / "unpacked", filter="data")
    return next((scratch / "unpacked").iterdir())


_DOWNLOADS = {"pypi": _from_pypi, "npm": _from_npm, "crate": _from_crates}


def _install(language, folder):
    """Cargo and Go fetch dependencies as they need them."""
    if language == "Python":
        must_run([sys.executable, "-m", "venv", ".venv"], folder)
        must_run([".venv/bin/pip", "install", "--editable", ".", "pytest", *_test_requirements(folder)], folder)
    elif language == "JavaScript":
        # npm takes the versions from a lock file of its own or of Yarn, and the packages from the user's registry.
        options = ["--ignore-scripts", "--no-save", "--no-audit", "--legacy-peer-deps"]
        must_run(["npm", "install", *options, "--replace-registry-host=always"], folder)


def _test_requirements(folder):
    """Yields pip's arguments for each extra, dependency group and requirements file that is named for tests."""
    pyproject = folder / "pyproject.toml"
    settings = tomllib.loads(pyproject.read_text()) if pyproject.exists() else {}
    for groups in (settings.get("project", {}).get("optional-dependencies", {}), settings.get("dependency-groups", {})):
        for name in filter(_TEST_GROUP.fullmatch, groups):
            yield from (requirement for requirement in groups[name] if isinstance(requirement, str))
    for path in (*folder.glob("requirements*test*.txt"), *folder.glob("requirements/test*.txt")):
        yield f"--requirement={path}"
