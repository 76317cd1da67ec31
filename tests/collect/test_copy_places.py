"""Where a baseline's copy is put, and what is left there for the next one."""

import shutil
from pathlib import Path

import pytest

from attest.collect.baseline.kept_builds import place_for_copy


@pytest.fixture
def top(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/Cargo.toml").touch()
    return tmp_path / "shop"


def build(top, writes=(), files=(), may_reuse=True):
    """Returns the copy's path, and the files that were in it before this run wrote its own."""
    with place_for_copy(top, top, may_reuse=may_reuse) as place:
        for name in files:
            write(place.copy / name)
        with place.earlier_builds(place.copy, files):
            found = {str(path.relative_to(place.copy)) for path in place.copy.rglob("*") if path.is_file()}
            for name in writes:
                write(place.copy / name)
    return place.copy, found - set(files)


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()


def test_only_intermediate_builds_reach_the_next_copy(top):
    first, _ = build(top, ["target/debug/deps/a.rlib", "target/debug/program", "target/junit.xml", "left.txt"])
    assert not first.exists()
    assert build(top) == (first, {"target/debug/deps/a.rlib"})
    assert build(top, may_reuse=False)[1] == set()


@pytest.mark.parametrize("own_file", ["target/debug/deps/forged.rlib", "vendor/a/.cargo-checksum.json"])
def test_a_tree_with_builds_or_vendored_crates_of_its_own_neither_takes_nor_leaves_any(top, own_file):
    build(top, ["target/debug/deps/a.rlib"])
    assert build(top, ["target/debug/deps/b.rlib"], [own_file])[1] == set()
    assert build(top)[1] == {"target/debug/deps/a.rlib"}


def test_a_link_does_not_bring_the_working_trees_builds_in(top):
    write(top / "target/debug/deps/forged.rlib")
    with place_for_copy(top, top, may_reuse=True) as place, place.earlier_builds(place.copy, []):
        place.copy.mkdir(parents=True)
        (place.copy / "target").symlink_to(top / "target")
    assert build(top)[1] == set()
    assert (top / "target/debug/deps/forged.rlib").exists()


def test_two_runs_at_once_get_different_places(top):
    with place_for_copy(top, top, may_reuse=True) as place:
        assert build(top)[0] != place.copy
    assert build(top)[0] == place.copy


def test_a_cache_that_cannot_be_used_is_done_without(top, monkeypatch):
    for cache in (top / "cache", top / "Cargo.toml", top.parent / "file"):
        write(top.parent / "file")
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
        assert not build(top)[0].is_relative_to(cache)


def test_the_builds_of_a_deleted_tree_are_deleted(top):
    other = shutil.copytree(top, top.with_name("other"))
    build(other, ["target/debug/deps/a.rlib"])
    shutil.rmtree(other)
    build(top)
    assert not list(Path.home().rglob("a.rlib"))
