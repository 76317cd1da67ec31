"""A signing key that is held in SoftHSM."""

import glob
import subprocess

from authorities import PEM, new_key
from cryptography.hazmat.primitives import serialization
from services import lacking, program

CONTRACT = "task_type: t\nrequired: [{type: test_exit_code, signers: [release]}]"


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
