"""Lists the places where a change would not show in a run's listing of files, so that no rule passes on them.

Paths are from the top of the tree, and a folder's ends in a slash.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from attest.model.statements.trajectory import TOOL_FOLDERS
from attest.subjects.checkouts import checkouts_inside
from attest.subjects.git import printable_paths
from attest.subjects.worktree import WorkTree
from attest.wire.text import valid_unicode

# An ignored folder with more entries than this is listed as a whole.
_MAX_ENTRIES_OF_FOLDER = 200
_MAX_PATHS = 1000
# How an entry of git's listing begins.
_LINK_MODE = "120000 "
_SUBMODULE_MODE = "160000 "


def ignored_paths(tree: WorkTree, watched: Mapping[str, str], private: Sequence[Path]) -> set[str]:
    """Returns the files and folders that git ignores, apart from the `watched` files and what is `private`."""
    if tree.repository is None:
        return set()
    output = tree.repository.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # A worktree in an ignored folder is watched as a tree by itself.
    worktrees = checkouts_inside(tree.top)
    paths = set()
    for name in printable_paths(output):
        if not any(map((tree.top / name).is_relative_to, (*private, *worktrees))):
            paths.update(_contents_if_few(tree.top, name, worktrees))
    return paths.difference(watched)


def paths_out_of_sight(
    tree: WorkTree, watched: Mapping[str, str], guarded: Sequence[str], private: Sequence[Path]
) -> set[str]:
    """Returns what no contract can have watched: git's folder, attest's, submodules, and what is outside the tree."""
    paths = {_name(tree.top, path) for path in private if path.is_relative_to(tree.top)}
    paths.update(_files_of_the_machine(tree.top, guarded))
    if tree.repository is None:
        # A directory's listing passes over every link.
        links = [path for path in _walk(tree.top, private) if path.is_symlink()]
    else:
        paths.add(".git/")
        paths.update(f"{name}/" for name, state in watched.items() if state.startswith(_SUBMODULE_MODE))
        tracked_links = [tree.top / name for name, state in watched.items() if state.startswith(_LINK_MODE)]
        links = [link for link in tracked_links if not Path(os.path.realpath(link)).is_relative_to(tree.top)]
    for link in links:
        name = _name(tree.top, link)
        paths.update((name, name.removesuffix("/")))
    return paths


def shortened(paths: Iterable[str]) -> list[str]:
    """Returns the paths in order. Where they are too many to log, the deepest give way to their folders.

    The whole tree is then `/`.
    """
    kept = set(paths)
    depth = max((path.count("/") for path in kept), default=0)
    while len(kept) > _MAX_PATHS:
        kept = {"/".join(path.split("/")[:depth]) + "/" if path.count("/") >= depth else path for path in kept}
        depth -= 1
    return sorted(kept)


def _contents_if_few(top: Path, name: str, skipped: Sequence[Path]) -> list[str]:
    """Returns the files in a small folder, so that a rule about other names is not in doubt. Else it is `name`."""
    if not name.endswith("/") or Path(name).name in TOOL_FOLDERS:
        return [name]
    try:
        entries = list(islice(_walk(top / name, skipped), _MAX_ENTRIES_OF_FOLDER + 1))
    except OSError:
        return [name]
    if len(entries) > _MAX_ENTRIES_OF_FOLDER:
        return [name]
    return [_name(top, entry) for entry in entries]


def _walk(folder: Path, skipped: Sequence[Path]) -> Iterator[Path]:
    """Yields the files and links under a folder. A tool's folder is yielded, and not entered."""
    unvisited = [folder]
    while unvisited:
        with os.scandir(unvisited.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False) or entry.name in TOOL_FOLDERS:
                    yield Path(entry.path)
                elif Path(entry.path) not in skipped:
                    unvisited.append(Path(entry.path))


def _files_of_the_machine(top: Path, patterns: Sequence[str]) -> Iterator[str]:
    """Yields each pattern such as /etc/hosts, which is read from the tree's top and was meant for the machine's."""
    for pattern in patterns:
        name = pattern.removeprefix("/")
        first_folder, _, rest = name.partition("/")
        if name != pattern and rest and os.path.exists(pattern) and not os.path.exists(top / first_folder):
            yield name


def _name(top: Path, path: Path) -> str:
    return valid_unicode(str(path.relative_to(top))) + ("/" if os.path.isdir(path) else "")
