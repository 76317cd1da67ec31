"""Three jobs in three directories, a shop on PostgreSQL, a real browser, and a customer with only a receipt."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
from project import Project
from services import Web, install_playwright

PAGE = """<title>Shop</title><input aria-label=code><button>Order</button><p role=status></p>
<script>document.querySelector('button').onclick = async () => {
  await fetch('/orders', {method: 'POST'});
  document.querySelector('p').textContent = 'Order placed';
}</script><!-- %s -->"""
SPEC = """import { test, expect } from './attest-playwright.cjs';
test('a customer orders', async ({ page }) => {
  await page.goto('%s');
  await page.getByLabel('code').fill('typed in confidence');
  await page.getByRole('button').click();
  await expect(page.getByRole('status')).toHaveText('Order placed');
});
"""
CONTRACT = """
claims:
  built:
    required: [{type: artifact_digest, collect: {run: {command: cp index.html shop.bin, output: shop.bin}}}]
  tested:
    about: {source_of: built}
    required: [{type: command, collect: {run: grep -q Order index.html}}]
  deployed:
    requires: [built, tested]
    scope: {environment: production}
    required:
      - {type: system_state, collect: {http: "%(url)s/version"}, expect: facts.json.sha256 == subject.sha256}
  works:
    requires: [deployed]
    scope: {environment: production}
    required:
      - type: assertion_results
        expect: facts.origins == ["%(url)s"]
        collect:
          run:
            command: npx playwright test --reporter=./attest-playwright.cjs,json
            report: "-"
  recorded:
    requires: [works]
    scope: {environment: production}
    required:
      - type: system_state
        collect: {sql: {database_env: SHOP_DB, query: "SELECT id FROM placed WHERE id = :id", params: {id: 1042}}}
        expect: facts.count == 1
"""


@pytest.fixture
def shop(web):
    web.pages |= {"/": (200, PAGE % "", {"Content-Type": "text/html"}), "/orders": "ok"}
    return web


def test_a_release(repo, shop, postgres, tmp_path, monkeypatch):
    production = {"artifact": b"", "saves": True}

    def order(_):
        if production["saves"]:
            postgres.execute("INSERT INTO placed VALUES (1042)")
        return "ok"

    def version(_):
        return {"sha256": hashlib.sha256(production["artifact"]).hexdigest()}

    shop.pages |= {"/version": version, "/orders": order}
    shop.pages["/"] = lambda _: (200, production["artifact"], {"Content-Type": "text/html"})
    monkeypatch.setenv("SHOP_DB", postgres.url)

    judge = repo
    judge.write(".gitignore", "shop.bin\nnode_modules/\ntest-results/\nplaywright.config.js\n.npmrc\n")
    judge.write("order.spec.js", SPEC % shop.url)
    judge.contract(CONTRACT % {"url": shop.url})
    judge.attest("init --template ui_validation")
    for name in ("builder", "deployer"):
        key = Path(judge.json(f"key generate {name} --role independent")["public_key_file"]).with_suffix(".key")
        monkeypatch.setenv(f"ATTEST_KEY_{name.upper()}", key.read_text())
        key.unlink()
    judge.commit()
    builder, deployer = (Project(tmp_path / name) for name in ("build", "deploy"))
    for job in (builder, deployer):
        judge.git(f"clone -q . {job.path}")
    install_playwright(deployer)

    def build(release):
        postgres.execute("DROP TABLE IF EXISTS placed; CREATE TABLE placed (id integer)")
        builder.write("index.html", PAGE % release)
        builder.attest(f"collect contract --claim built --claim tested --as builder --out ../{release}-build.json")
        for place in (deployer, judge):
            shutil.copy(builder.path / "shop.bin", place.path)
        return builder.read("shop.bin").encode()

    def probe(release, how="contract --claim deployed --claim works --claim recorded"):
        deployer.attest(f"collect {how} --subject shop.bin --as deployer --out ../{release}-deploy.json")

    def statuses(release, code):
        judge.attest(f"import ../{release}-*.json")
        verdict = judge.json("verify --subject shop.bin --receipt ../receipt.json", code)
        return {claim["id"]: claim["status"] for claim in verdict["claims"] if claim["status"] != "SUCCESS_VERIFIED"}

    # The rollout never happened, and the old version answers 200.
    production["artifact"] = build("old")
    build("stuck")
    probe("stuck")
    assert statuses("stuck", 1) == dict.fromkeys(("deployed", "works", "recorded"), "FAILED")

    # All is well in staging, which says nothing of production.
    with Web() as staging:
        staging.pages["/version"] = {"sha256": hashlib.sha256(build("staged")).hexdigest()}
        probe("staged", f"http {staging.url}/version --claim deployed --scope environment=staging")
    assert statuses("staged", 3)["deployed"] == "SUCCESS_UNVERIFIED"
    assert judge.evidence("verify --subject shop.bin", claim=2)[0]["reason"] == "wrong-scope"

    # The page says "Order placed", and nothing was saved.
    production |= {"artifact": build("toast"), "saves": False}
    probe("toast")
    assert statuses("toast", 1) == {"recorded": "FAILED"}

    production |= {"artifact": build("honest"), "saves": True}
    probe("honest")
    assert statuses("honest", 0) == {}
    assert b"in confidence" not in judge.stored_bytes() and postgres.PASSWORD.encode() not in judge.stored_bytes()

    customer = Project(tmp_path / "customer")
    customer.write("trust.yaml", judge.attest("trust export").out)
    for name in ("../receipt.json", "shop.bin", "attest.yaml"):
        shutil.copy(judge.path / name, customer.path)
    shutil.rmtree(tmp_path / "home")
    customer.spawns = True
    customer.attest("receipt verify receipt.json --trust trust.yaml --subject shop.bin --contract attest.yaml")


def test_the_ui_validation_template(repo, shop):
    repo.attest("init --template ui_validation")
    install_playwright(repo)
    repo.write("order.spec.js", SPEC % shop.url)
    item = repo.evidence("check", 0)[0]["id"]
    facts = repo.json(f"show {item}")["facts"]
    assert (facts["target_url"], facts["assertion_results"]) == (f"{shop.url}/", {"passed": 1, "failed": 0})
    assert [step.split()[0] for step in facts["executed_steps"]] == ["Navigate", "Fill", "Click"]
    assert "Order placed" in facts["final_page_state"]["text"] and len(facts["screenshots"]) == 1

    # A click with nothing asserted.
    repo.write(
        "order.spec.js", "".join(line for line in (SPEC % shop.url).splitlines(True) if "await expect" not in line)
    )
    assert repo.json("check", 3)["claims"][0]["missing"] == ["assertion_results"]


def test_a_screenshot_is_not_the_servers_record(project):
    picture = b"\x89PNG\r\n\x1a\n" + b"\0\0\0\0IEND\xaeB`\x82"
    project.write("../toast.png", picture)
    project.contract("task_type: t\nrequired: [system_state]\noptional: [screenshot]\nmin_source: self_report")
    item = project.json("collect screenshot ../toast.png")
    assert item["facts"]["screenshots"] == [f"sha256:{hashlib.sha256(picture).hexdigest()}"]
    assert project.json("verify", 3)["claims"][0]["missing"] == ["system_state"]
    project.write("../toast.png", picture[:-5])
    project.refused("collect screenshot ../toast.png", "unreadable-file")


def test_a_report_cannot_enclose_an_old_picture_or_another_file(project, tmp_path):
    os.utime(project.write("../old.png", b"\x89PNG\r\n\x1a\nIEND\xaeB`\x82"), (0, 0))
    paths = [tmp_path / "old.png", tmp_path / "home/.config/attest/keys/admin.key"]
    result = {"status": "passed", "attachments": [{"contentType": "image/png", "path": str(image)} for image in paths]}
    project.write(
        "../r.json", json.dumps({"suites": [{"specs": [{"tests": [{"status": "expected", "results": [result]}]}]}]})
    )
    assert "screenshots" not in project.json("run --report - -- cat ../r.json")["facts"]
    assert len(project.json("collect report ../r.json")["facts"]["screenshots"]) == 1
