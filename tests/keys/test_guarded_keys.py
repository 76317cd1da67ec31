"""Keys under a passphrase, and in SoftHSM."""

import glob
import subprocess

import pytest
from authorities import PEM, new_key
from cryptography.hazmat.primitives import serialization
from services import lacking, program

CONTRACT = "task_type: t\nrequired: [{type: test_exit_code, signers: [release]}]"


def test_a_passphrase_guards_the_file_and_stays_from_the_command(repo, tmp_path, monkeypatch):
    repo.set_up(CONTRACT)
    repo.refused("key generate release --passphrase --role independent", "missing-credential")
    monkeypatch.setenv("ATTEST_PASSPHRASE_RELEASE", "made-up phrase")
    repo.attest("key generate release --passphrase --role independent")
    assert "ENCRYPTED PRIVATE KEY" in next(tmp_path.rglob("release.key")).read_text()
    assert "PASSPHRASE" not in repo.attest("run --as release -- env").out
    monkeypatch.setenv("ATTEST_PASSPHRASE_RELEASE", "another")
    assert "passphrase" in repo.refused("run --as release -- true", "bad-key")
    monkeypatch.delenv("ATTEST_PASSPHRASE_RELEASE")
    repo.refused("run --as release -- true", "missing-credential")
    repo.attest("key list")
    repo.attest("verify")


def test_a_key_in_an_hsm(repo, tmp_path, monkeypatch):
    tool, modules = program("softhsm2-util"), glob.glob("/usr/lib/softhsm/libsofthsm2.so")
    monkeypatch.setenv("PYKCS11LIB", modules[0] if modules else lacking("SoftHSM's module is not installed"))
    (tmp_path / "tokens").mkdir()
    monkeypatch.setenv("SOFTHSM2_CONF", str(repo.write("../hsm.conf", f"directories.tokendir = {tmp_path}/tokens\n")))
    key = repo.write(
        "../k.pem", new_key().private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    for line in (
        "--init-token --free --label releases --so-pin 654321",
        f"--import {key} --token releases --label k --id 02",
    ):
        subprocess.run([tool, *line.split(), "--pin", "made-up"], check=True, capture_output=True)
    key.unlink()
    repo.set_up(CONTRACT).spawns = True
    monkeypatch.setenv("ATTEST_PASSPHRASE", "made-up")
    repo.attest("key import release --uri hsm:2?label=releases --role independent")
    repo.attest("run --as release -- true")
    assert repo.evidence("verify", 0)[0]["signer"] == "release"
    assert "PRIVATE" not in next(tmp_path.rglob("release.key")).read_text()
    monkeypatch.setenv("ATTEST_PASSPHRASE", "wrong-pin")
    repo.refused("run --as release -- touch ../ran", "signing-failed")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("uri", "code", "words"), [("file2:/tmp/k", "bad-key", "starts with one of"), ("gcpkms:k", "bad-usage", "--key")]
)
def test_a_uri_that_cannot_work_is_refused(project, uri, code, words):
    assert words in project.refused(f"key import release --uri {uri}", code)
