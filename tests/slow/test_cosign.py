"""What attest exports as a Sigstore bundle, verified offline by cosign."""

import json
import os
import shlex
import subprocess

import pytest
from services import program

EVIDENCE = "urn:attest:evidence:v1"


def cosign(project, *arguments):
    """With the log's own root, it needs no network. The proxy, where nothing listens, makes sure."""
    offline = {"HTTPS_PROXY": "http://127.0.0.1:1", "HTTP_PROXY": "http://127.0.0.1:1", "NO_PROXY": "", "no_proxy": ""}
    command = [program("cosign"), "verify-blob-attestation", *arguments]
    return subprocess.run(command, cwd=project.path, env=os.environ | offline, capture_output=True, text=True)


FILES = ("--bundle", "../out/bundle.json", "--key", "../out/key.pub", "--trusted-root", "../out/trusted_root.json")


@pytest.fixture
def artifact(project):
    project.write("../shop.tar", "built")
    project.attest("check")
    entry = project.attest("collect file ../shop.tar --subject ../shop.tar").id
    project.attest("check")
    project.attest(f"export {entry} --format sigstore --dir ../out")
    return project


def test_cosign_verifies_an_entry_about_a_file(artifact):
    done = cosign(artifact, *FILES, "--type", EVIDENCE, "../shop.tar")
    assert done.returncode == 0 and "insecure" not in done.stderr.lower(), done.stderr
    artifact.write("../shop.tar", "another")
    assert "digest" in cosign(artifact, *FILES, "--type", EVIDENCE, "../shop.tar").stderr


def test_cosign_checks_the_inclusion_proof(artifact):
    bundle = json.loads(artifact.read("../out/bundle.json"))
    bundle["verificationMaterial"]["tlogEntries"][0]["inclusionProof"]["hashes"].reverse()
    artifact.write("../out/bundle.json", json.dumps(bundle))
    done = cosign(artifact, *FILES, "--type", EVIDENCE, "../shop.tar")
    assert done.returncode and "inclusion" in done.stderr


def test_the_printed_command_verifies_a_verdict_on_a_tree(project):
    printed = project.attest(f"export {project.json('check')['id']} --format sigstore --dir out").err
    done = cosign(project, *shlex.split(printed.partition("verify-blob-attestation")[2]))
    assert done.returncode == 0, done.stderr
    project.attest("verify")
