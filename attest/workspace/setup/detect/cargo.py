"""Rust: one suite for each Cargo workspace, and for each crate that belongs to none."""

import re
from collections.abc import Iterator

from attest.model.collectors.command import STANDARD_OUTPUT
from attest.workspace.setup.detect import layout
from attest.workspace.setup.detect.files import (
    ProjectFiles,
    anchored,
    folder_of,
    group_by_owner,
    is_inside,
    join,
    lookup,
    outside,
    strings,
    upwards,
)
from attest.workspace.setup.detect.suite import Gap, Suite, missing_program

_MANIFEST = "Cargo.toml"
_COMMAND = ("cargo", "test", "--workspace", "--no-fail-fast")
_TEST_MARK = re.compile(r"#\[(?:\w+::)*(?:rs)?test\b|(?m:^\s*//[/!] ```)")


def find(files: ProjectFiles) -> Iterator[Suite | Gap]:
    """Yields a suite for each workspace."""
    crates = group_by_owner(files.paths, files.folders_with(_MANIFEST))
    workspaces: dict[str, dict[str, list[str]]] = {}
    for crate, paths in crates.items():
        workspaces.setdefault(_workspace_of(files, crate), {})[crate] = paths
    for folder, members in workspaces.items():
        code = [path for paths in members.values() for path in paths if path.endswith(".rs")]
        lock_file = join(folder, "Cargo.lock")
        has_lock = lock_file in files
        patterns = [pattern for crate, paths in members.items() for pattern in _patterns(files, crate, paths)]
        uses_insta = any("insta" in (_manifest(files, crate, "dev-dependencies") or ()) for crate in members)
        yield Suite(
            runner="cargo test",
            folder=folder,
            argv=_COMMAND,
            report=STANDARD_OUTPUT,
            env=("CARGO_HOME", "RUSTUP_HOME", *(["INSTA_UPDATE=no"] if uses_insta else [])),
            # Cargo brings the lock file up to date, as it must when the base's test dependencies are put back.
            may_change=("Cargo.lock",) if has_lock else (),
            caches=(f"{anchored(join(folder, 'target'))}/", *([] if has_lock else [anchored(lock_file)])),
            patterns=tuple(patterns),
            has_tests=any(_TEST_MARK.search(files.text(path)) for path in code),
            obstacle=missing_program("cargo"),
        )


def _manifest(files: ProjectFiles, crate: str, *keys: str) -> dict[str, object] | list[object] | None:
    value = lookup(files.toml(join(crate, _MANIFEST)), *keys)
    return value if isinstance(value, dict | list) else None


def _workspace_of(files: ProjectFiles, crate: str) -> str:
    """Returns the nearest workspace that does not exclude the crate, as Cargo does, or else the crate itself."""
    for folder in upwards(crate):
        workspace = _manifest(files, folder, "workspace")
        excluded = [join(folder, path) for path in strings(lookup(workspace, "exclude"))]
        members = [join(folder, path) for path in strings(lookup(workspace, "members"))]
        if workspace is not None and (crate in members or not any(is_inside(crate, path) for path in excluded)):
            return folder
    return crate


def _patterns(files: ProjectFiles, crate: str, paths: list[str]) -> list[str]:
    """Returns a crate's test files and their data. Modules under `#[cfg(test)]` are found by the baseline itself."""
    source_folder = join(crate, "src")
    folders = layout.folders_of_tests(outside(paths, [source_folder]), [], crate)
    folders += {folder_of(path) for path in paths if path.endswith(".snap") and "/snapshots/" in path}
    code = [path for path in paths if path.endswith(".rs")]
    source = outside(code, folders)
    folders += layout.data_folders(files, crate, sorted(set(code) - set(source)), source)
    targets = [lookup(target, "path") for target in _manifest(files, crate, "test") or ()]
    declared = [join(crate, path) for path in strings(targets)]
    loose = outside(declared, [source_folder, *folders])
    return [*layout.folder_patterns(layout.outermost(folders)), *map(anchored, loose)]
