"""What the docs show must work, from a wheel and from a git URL, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from command_tree import commands
from project import CHECKOUT, Project

from attest.model.contract.load import load_contract

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
PYTEST_SUITE = "import app\n\ndef test_version():\n    assert app.VERSION == 1\n"
# pip needs the user's own settings to find its index.
REAL_ENVIRONMENT = dict(os.environ)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (CHECKOUT / page).read_text(), re.DOTALL | re.MULTILINE)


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
    repo.write("test_app.py", PYTEST_SUITE)
    repo.commit()
    sender, recipient = blocks("README.md", "sh")
    assert shell(sender, repo.path, PATH=path).count("SUCCESS_VERIFIED  shop") == 2
    repo.git("clone -q . ../elsewhere")
    shutil.rmtree(tmp_path / "home")
    assert shell(recipient, tmp_path / "elsewhere", PATH=path).startswith("SUCCESS_VERIFIED")


def test_the_python_example(repo):
    repo.write("test_app.py", PYTEST_SUITE)
    subprocess.run([sys.executable, "-c", blocks("docs/python.md", "python")[0]], cwd=repo.path, check=True)
    assert (repo.path.parent / "receipt.json").exists()


def test_the_harness_example(project):
    subprocess.run([sys.executable, "-c", blocks("docs/agents.md", "python")[0]], cwd=project.path, check=True)
    assert [project.json("eval")["runs"][0][each] for each in ("status", "calls")] == ["SUCCESS_VERIFIED", 1]


def test_the_citation_example(repo):
    done = subprocess.run(
        [sys.executable, "-c", blocks("docs/citations.md", "python")[0]], cwd=repo.path, capture_output=True
    )
    assert b"SUCCESS_VERIFIED [('Free cancellation within" in done.stdout, done.stderr


def test_every_contract_in_the_docs_loads():
    contracts = [
        each for page in PAGES for each in blocks(page, "yaml") if re.search("^(claims|required|each):", each, re.M)
    ]
    assert len(contracts) >= 2
    for text in contracts:
        load_contract(text, "docs")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles}


def test_every_promise_names_a_test_that_exists():
    rows = re.findall(r"^\| (?!Promise).* \| (.*) \|$", (CHECKOUT / "docs/promises.md").read_text(), re.MULTILINE)
    assert len(rows) > 30
    for file, *names in (re.findall("`(.+?)`", each) for row in rows for each in row.split("; ")):
        defined = re.findall(r"(?:def|class) (\w+)", (CHECKOUT / "tests" / file).read_text())
        assert names and set(names) <= set(defined), file


def test_every_command_flag_and_error_code_is_documented():
    docs = "".join(page.read_text() for page in PAGES)
    source = "".join(path.read_text() for path in (CHECKOUT / "attest").rglob("*.py"))
    codes = {f"`{code}`" for code in re.findall(r'Error\(\s*"([a-z]+(?:-[a-z]+)*)",', source)}
    flags = {flag for _, each in commands() for option in each.params for flag in option.opts if flag[0] == "-"}
    names = {f"`{name.removeprefix('collect ')}" for name, _ in commands()}
    assert {each for each in (*codes, *flags, *names) if each not in docs} == set()
