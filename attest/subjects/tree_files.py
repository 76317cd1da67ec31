"""Reads the files of a git tree, and writes a copy of it with some of them taken from another."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath
from subprocess import Popen

from attest.subjects.copying import SUBMODULE_MODE, TreeEntry, copy_blob, copy_entries, list_tree
from attest.subjects.staging import Staging

_FILE_MODES = ("100644", "100755")


class GitTreeFiles:
    """The files of one tree. Each is checked against its id as it is read."""

    def __init__(self, staging: Staging, cat_file: Popen[bytes], tree: str) -> None:
        self._staging = staging
        self._cat_file = cat_file
        self.entries = {entry.name: entry for entry in list_tree(staging, tree)}

    @property
    def paths(self) -> Collection[str]:
        """Every file, link and submodule."""
        return self.entries.keys()

    def read(self, path: str) -> bytes | None:
        """Returns a file's content or a link's target. It is None for a submodule, and for a path that is absent."""
        entry = self.entries.get(path)
        if entry is None or entry.mode == SUBMODULE_MODE:
            return None
        content = BytesIO()
        copy_blob(self._cat_file, entry, content)
        return content.getvalue()

    def is_submodule(self, path: str) -> bool:
        """True if there is a submodule at this path."""
        return path in self.entries and self.entries[path].mode == SUBMODULE_MODE

    def differences(self, other: "GitTreeFiles") -> list[str]:
        """Lists the paths that only one of the trees has, or whose content or mode differs."""
        return sorted({path for path, _ in self.entries.items() ^ other.entries.items()})

    def entry_with(self, path: str, content: bytes) -> TreeEntry:
        """Returns an entry for a file with this content, and with the mode that the file has here."""
        object_id = self._staging.git("hash-object", "-w", "--no-filters", "--stdin", stdin=content).decode().strip()
        mode = self.entries[path].mode if path in self.entries else None
        return TreeEntry(mode if mode in _FILE_MODES else _FILE_MODES[0], object_id, path)

    def copy_to(self, destination: Path, replacements: Mapping[str, TreeEntry | None]) -> list[str]:
        """Writes the tree with some entries replaced, or for None left out. Returns the paths that it wrote.

        What stands in the way of a replacement is left out too, such as a link that took its folder's name.
        """
        placed = {path: entry for path, entry in replacements.items() if entry is not None}
        needed_folders = {folder for path in placed for folder in _folders_of(path)}
        entries = dict(placed)
        for path, entry in self.entries.items():
            is_in_the_way = path in needed_folders or (placed and not placed.keys().isdisjoint(_folders_of(path)))
            if path not in replacements and not is_in_the_way:
                entries[path] = entry
        copy_entries(self._staging, list(entries.values()), destination)
        return list(entries)


@contextmanager
def open_trees(staging: Staging, *trees: str) -> Iterator[list[GitTreeFiles]]:
    """Yields the files of each tree. Raises `git-failed` or `wrong-tree` if a listing is absent or altered."""
    with staging.repository.spawn("cat-file", "--batch", env=staging.environment()) as cat_file:
        yield [GitTreeFiles(staging, cat_file, tree) for tree in trees]


def _folders_of(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]
