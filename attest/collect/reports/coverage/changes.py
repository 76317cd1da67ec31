"""Says which lines of a tree's files are new since another tree."""

import os
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from attest.subjects.staging import Staging
from attest.subjects.tree_files import open_trees

# A file that was only moved has no new line. The other flags keep git's settings from hiding a difference.
_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv")
# With these, no line of a file can be taken for one of the patch's own.
_PATCH = ("--patch", "--text", "-U0", "--full-index", "--output-indicator-new= ", "--output-indicator-old= ")
_FILE_CHANGE = re.compile(
    rb":\d+ (?P<mode>\d+) (?P<old_id>\w+) (?P<new_id>\w+) (?:R\d*\0(?P<old_path>[^\0]*)|[A-Z])\0(?P<path>[^\0]*)\0"
)
_PATCH_HEADING = re.compile(
    rb"(?m)^(?:index (?P<old_id>\w+)\.\.(?P<new_id>\w+)|@@ -[\d,]+ \+(?P<first>\d+)(?:,(?P<count>\d+))? @@)"
)
_FILE_MODES = (b"100644", b"100755")


class ChangedFile(Struct, frozen=True):
    """A file as it is now, and the numbers of its lines that were added or edited."""

    path: str
    lines: list[str]
    changed: list[int]


def changed_files(staging: Staging, base: str, tree: str, is_wanted: Callable[[str], bool]) -> Iterator[ChangedFile]:
    """Yields each wanted file that has a new line. Raises `git-failed`, or `wrong-tree` for an altered object."""
    with open_trees(staging, base, tree) as (old_files, new_files):
        changes = [
            change
            for change in _FILE_CHANGE.finditer(staging.git(*_DIFF, "--raw", "-z", base, tree))
            if change["mode"] in _FILE_MODES and change["old_id"] != change["new_id"]
            if is_wanted(os.fsdecode(change["path"]))
        ]
        paths = [os.fsdecode(path) for change in changes for path in (change["path"], change["old_path"]) if path]
        new_lines = _new_lines(staging, base, tree, paths) if paths else {}
        for change in changes:
            path = os.fsdecode(change["path"])
            # Git does not check what it reads against its id. This does.
            old_files.read(os.fsdecode(change["old_path"] or change["path"]))
            lines = (new_files.read(path) or b"").decode("utf-8-sig", "replace").split("\n")
            # A file that took the place of a link has no patch against it.
            changed = new_lines.get((change["old_id"], change["new_id"]), list(range(1, len(lines) + 1)))
            if changed:
                yield ChangedFile(path, lines, changed)


def _new_lines(staging: Staging, base: str, tree: str, paths: list[str]) -> dict[tuple[bytes, bytes], list[int]]:
    """Returns the numbers of the new lines, by the ids of a file's old and new content."""
    # There may be too many paths for a command line, but they have few endings.
    endings = {os.path.splitext(path)[1] for path in paths}
    patterns = [f"*{ending}" for ending in endings] if all(re.fullmatch(r"\.\w+", end) for end in endings) else []
    by_ids: dict[tuple[bytes, bytes], list[int]] = {}
    numbers: list[int] = []
    for heading in _PATCH_HEADING.finditer(staging.git(*_DIFF, *_PATCH, base, tree, "--", *patterns)):
        if heading["old_id"]:
            numbers = by_ids[heading["old_id"], heading["new_id"]] = []
        else:
            first = int(heading["first"])
            numbers.extend(range(first, first + int(heading["count"] or 1)))
    return by_ids
