"""The README's commands work from a wheel and from a git URL, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from doc_pages import PYTEST_SUITE, code_blocks
from project import CHECKOUT, Project

# pip needs the user's own settings to find its index.
REAL_ENVIRONMENT = dict(os.environ)


def shell(script, cwd, **variables):
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(how, tmp_path):
    """Installs attest alone into a new environment, which borrows its dependencies from this one."""
    source = Project(tmp_path / "source")
    shutil.copytree(CHECKOUT / "attest", source.path / "attest", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, source.path)
    source.git("init -q")
    source.commit()
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def pip(*arguments):
        command = [venv / "bin/python", "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-build-isolation"]
        subprocess.run(command, check=True, env=REAL_ENVIRONMENT)

    wanted = f"git+{source.path.as_uri()}"
    if how == "wheel":
        pip("wheel", source.path, "--wheel-dir", tmp_path / "dist")
        (wanted,) = (tmp_path / "dist").glob("*.whl")
    pip("install", "--ignore-installed", wanted)
    shutil.rmtree(source.path)
    return venv


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_readmes_commands(repo, tmp_path, how):
    venv = install(how, tmp_path)
    path = f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"
    assert shell("python -c 'import attest; print(attest.__file__)'", repo.path, PATH=path).startswith(str(venv))
    repo.write_pytest_suite("test_app.py", PYTEST_SUITE)
    repo.commit()
    sender, recipient = code_blocks("README.md", "sh")
    assert shell(sender, repo.path, PATH=path).count("SUCCESS_VERIFIED  shop") == 2
    repo.git("clone -q . ../elsewhere")
    shutil.rmtree(tmp_path / "home")
    assert shell(recipient, tmp_path / "elsewhere", PATH=path).startswith("SUCCESS_VERIFIED")
