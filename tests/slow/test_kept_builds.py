"""Baselines of a Cargo project use each other's builds, with the real cargo."""

import shutil
from pathlib import Path

import pytest
from services import program

REAL_HOME = Path.home()
MANIFEST = '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
SOURCE = "pub fn double(n: u8) -> u8 { n %s }\n"
TEST = "#[test] fn %s() { assert_eq!(shop::double(%d), %d) }\n"
# Its script runs whenever the dependency is built, and counts that.
COUNTING = """fn main() {
    use std::io::Write;
    let path = std::env::var("HOME").unwrap() + "/builds";
    std::fs::File::options().append(true).create(true).open(path).unwrap().write_all(b"x").unwrap();
}"""


@pytest.fixture
def shop(repo, monkeypatch):
    program("cargo")
    monkeypatch.setenv("RUSTUP_HOME", str(REAL_HOME / ".rustup"))
    repo.write("../counted/Cargo.toml", MANIFEST % "counted")
    repo.write("../counted/src/lib.rs", "")
    repo.write("../counted/build.rs", COUNTING)
    repo.write("Cargo.toml", MANIFEST % "shop" + f'[dependencies]\ncounted.path = "{repo.path.parent}/counted"\n')
    repo.write("src/lib.rs", SOURCE % "* 2")
    repo.write("tests/three.rs", TEST % ("three", 3, 6))
    repo.attest("init")
    repo.commit()
    repo.git("checkout -q -b work")
    yield repo
    shutil.rmtree(repo.path / "target", ignore_errors=True)


def test_a_dependency_is_built_once_and_the_source_every_time(shop):
    shop.write("tests/two.rs", TEST % ("two", 2, 4))
    shop.attest("check")
    shop.write("src/lib.rs", SOURCE % "* n")
    shop.git("rm -q tests/three.rs")
    assert "three" in shop.attest("check", 4).out
    shop.write("src/lib.rs", SOURCE % "+ n")
    shop.attest("check")
    # Once in the working tree, and once for the four runs in copies.
    assert (Path.home() / "builds").read_text() == "xx"


def test_held_out_tests_leave_no_build_behind(shop):
    shop.write("../exam/tests/secret.rs", TEST % ("unseen", 5, 10))
    contract = (shop.path / "attest.yaml").read_text()
    shop.write("attest.yaml", contract.replace("of: tests-pass", "of: tests-pass\n            held_out: ../exam"))
    shop.write("tests/two.rs", TEST % ("two", 2, 4))
    assert "1 held-out test passed" in shop.attest("check").out
    kept = [path.name for path in (Path.home() / ".cache/attest").glob("baselines/*/builds/*/debug/deps/*")]
    assert any(name.startswith("three") for name in kept)
    assert not any(name.startswith("secret") for name in kept)
