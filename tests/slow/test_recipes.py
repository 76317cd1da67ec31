"""The CI recipes: checked by other people's linters, and their shell steps run on the deployment template."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from project import CHECKOUT, Project
from services import need_sandbox, program

RECIPES = CHECKOUT / "docs/recipes"


def test_linters_accept_them():
    subprocess.run(["check-jsonschema", "--builtin-schema", "gitlab-ci", RECIPES / "gitlab.yml"], check=True)
    subprocess.run([program("actionlint"), RECIPES / "github.yml"], check=True)


def script(system, job):
    recipe = yaml.safe_load((RECIPES / f"{system}.yml").read_text())
    if system == "gitlab":
        return "\n".join([*recipe["default"]["before_script"], *recipe[job]["script"]])
    pins = [f"{name}={recipe['env'][name]}" for name in ("CONTRACT", "TRUST")]
    steps = [step["run"] for step in recipe["jobs"][job]["steps"] if "run" in step and step["name"] != "Install"]
    return "\n".join([*pins, *steps]).replace("${{ github.base_ref || 'main' }}", "main")


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_the_recipe_runs(repo, web, tmp_path, system):
    need_sandbox()
    served = tmp_path / "served"
    web.pages["/version"] = lambda _: {"sha256": hashlib.sha256(served.read_bytes()).hexdigest()}
    web.pages["/api/products"] = ["tea"]
    repo.write(".gitignore", "dist/\n")
    repo.write_pytest_suite("test_app.py", "import app\ndef test_version(): assert app.VERSION == 1\n")
    repo.write("build.sh", "mkdir -p dist; tar cf dist/shop.tar app.py")
    repo.write("deploy.sh", f'#!/bin/sh\ncp "$1" {served}').chmod(0o755)
    repo.attest("init --template deployment")
    assert "CHANGE-ME" in repo.refused("check --subject dist/shop.tar", "bad-contract")
    filled = repo.read("attest.yaml").replace("https://CHANGE-ME", web.url)
    repo.write("attest.yaml", filled.replace("CHANGE-ME, output: CHANGE-ME", "sh build.sh, output: dist/shop.tar"))
    assert repo.json("contract check")["warnings"] == []
    secrets = {}
    for name, role in (("gate", "harness"), ("release", "independent")):
        public_key_file = repo.json(f"key generate {name} --role {role} --may verify")["public_key_file"]
        secrets[f"ATTEST_KEY_{name.upper()}"] = Path(public_key_file).with_suffix(".key").read_text()
    repo.write("attest.trust.yaml", repo.attest("trust export --no-log").out)
    repo.commit()

    def run(job, after=None, edits=(), **variables):
        repo.git(f"clone -q . ../{job}")
        clone = Project(tmp_path / job)
        if after:
            shutil.copytree(tmp_path / after / "dist", clone.path / "dist")
        for edit in edits:
            clone.write(*edit)
        own = {"ATTEST_DIR": f"{tmp_path}/{job}-log", "ATTEST_KEYS": f"{tmp_path}/{job}-keys"}
        settings = {"ARTIFACT": "dist/shop.tar", "CI_DEFAULT_BRANCH": "main", "GITHUB_STEP_SUMMARY": "../summary"}
        command = ["bash", "-ec", script(system, job.rstrip("2"))]
        done = subprocess.run(command, cwd=clone.path, env=os.environ | own | settings | secrets | variables)
        return done.returncode

    assert run("gate") == 0
    lax = "claims: {tested: {required: [{type: command, collect: {run: 'true'}}]}}\ngates: {merge: {claims: [tested]}}"
    assert run("gate2", edits=[("app.py", "VERSION = 2"), ("attest.yaml", lax)]) == 1
    assert (run("build"), run("deploy", after="build")) == (0, 0)
    keeper = {"ATTEST_DIR": str(repo.path / ".attest"), "ATTEST_KEYS": str(tmp_path / "home/.config/attest/keys")}
    assert run("receipt", after="deploy", **keeper) == 0
    repo.write("../trust.yaml", repo.attest("trust export").out)
    repo.attest(
        "receipt verify ../receipt/receipt.json --trust ../trust.yaml --subject ../served --contract attest.yaml"
    )
