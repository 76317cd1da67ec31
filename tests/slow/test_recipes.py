"""The CI recipes: checked by other people's linters, and their shell steps run on the deployment template."""

import hashlib
import os
import re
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
    steps = [step for step in recipe["jobs"][job]["steps"] if "run" in step and step["name"] != "Install"]
    variables = recipe["env"] | {name: value for step in steps for name, value in step.get("env", {}).items()}
    pins = [f"{name}={variables[name]}" for name in ("CONTRACT", "TRUST", "TARGET") if name in variables]
    text = "\n".join([*pins, *(step["run"] for step in steps)])
    return re.sub(r"\$\{\{ github.base_ref .*?\}\}", "main", text)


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
    repo.attest("key generate ann --role harness --may approve")
    repo.write("attest.trust.yaml", repo.attest("trust export --no-log").out)
    repo.commit()

    def run(job, after=None, edits=(), branch="main", **variables):
        repo.git(f"clone -q . ../{job}")
        clone = Project(tmp_path / job)
        # CI checks out a commit, and does not say which branch is the default.
        clone.git(f"checkout -q --detach origin/{branch}")
        clone.git("remote set-head origin --delete")
        if after:
            shutil.copytree(tmp_path / after / "dist", clone.path / "dist")
        for edit in edits:
            clone.write(*edit)
        own = {"ATTEST_DIR": f"{tmp_path}/{job}-log", "ATTEST_KEYS": f"{tmp_path}/{job}-keys"}
        settings = {"ARTIFACT": "dist/shop.tar", "CI_DEFAULT_BRANCH": "main", "GITHUB_STEP_SUMMARY": "../summary"}
        command = ["bash", "-ec", script(system, job.rstrip("2345"))]
        done = subprocess.run(command, cwd=clone.path, env=os.environ | own | settings | secrets | variables)
        return done.returncode

    assert run("gate") == 0
    lax = "claims: {tested: {required: [{type: command, collect: {run: 'true'}}]}}\ngates: {merge: {claims: [tested]}}"
    assert run("gate2", edits=[("app.py", "VERSION = 2"), ("attest.yaml", lax)]) == 1

    repo.git("checkout -q -b two")
    repo.write("app.py", "VERSION = 2\n")
    repo.write("test_app.py", "import app\ndef test_version(): assert app.VERSION == 2\n")
    repo.commit()
    assert run("gate3", branch="two") == 4
    (repo.path / "approvals").mkdir()
    repo.attest("approve --receipt ../gate3/dist/gate.json --as ann --reason meant --out approvals/two.json")
    repo.git("add -f approvals")
    repo.commit()
    assert run("gate4", branch="two") == 0
    repo.git("checkout -q -B main")
    # An approval that was merged long ago is not read again, so its signer may leave the trust file.
    trust = yaml.safe_load(repo.read("attest.trust.yaml"))
    trust["principals"] = [principal for principal in trust["principals"] if principal["name"] != "ann"]
    repo.write("attest.trust.yaml", yaml.safe_dump(trust))
    repo.commit()
    assert run("gate5") == 0

    assert (run("build"), run("deploy", after="build")) == (0, 0)
    keeper = {"ATTEST_DIR": str(repo.path / ".attest"), "ATTEST_KEYS": str(tmp_path / "home/.config/attest/keys")}
    assert run("receipt", after="deploy", **keeper) == 0
    repo.write("../trust.yaml", repo.attest("trust export").out)
    repo.attest(
        "receipt verify ../receipt/receipt.json --trust ../trust.yaml --subject ../served --contract attest.yaml"
    )
