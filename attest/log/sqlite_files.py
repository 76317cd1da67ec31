"""The three files of a SQLite log, and how to read them where they cannot be written.

Commits go to the write-ahead log, `-wal`, and reach the main file later. Connections share their locks through `-shm`.
The last to close removes both, so a backup may have either, both or neither.
"""

import os
from pathlib import Path


def are_writable(database: Path) -> bool:
    """Returns True if each of the three files can be written, or else created."""
    files = (database, _beside(database, "-wal"), _beside(database, "-shm"))
    return all(_is_writable(file) for file in files)


def can_be_locked(database: Path) -> bool:
    """Returns True if a reader can share locks with a writer, without creating a file."""
    return all(os.access(_beside(database, suffix), os.R_OK) for suffix in ("-wal", "-shm"))


def options_without_locks(database: Path) -> str:
    """Returns the URI parameters with which SQLite reads every commit, and takes no lock and creates no file."""
    write_ahead_log = _beside(database, "-wal")
    # `immutable` ignores the write-ahead log, and so would miss the commits in it.
    if write_ahead_log.exists() and write_ahead_log.stat().st_size > 0:
        return "mode=ro&vfs=unix-none"
    return "mode=ro&immutable=1"


def state_of(database: Path) -> list[tuple[int, int, int] | None]:
    """Returns a value that changes with every commit."""
    return [_state_of_file(file) for file in (database, _beside(database, "-wal"))]


def _state_of_file(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _is_writable(file: Path) -> bool:
    # Other processes create and remove these files at any moment, so one refusal settles nothing.
    is_protected = not os.access(file, os.W_OK) and file.exists() and not os.access(file, os.W_OK)
    return not is_protected and (file.exists() or os.access(file.parent, os.W_OK))


def _beside(database: Path, suffix: str) -> Path:
    """SQLite keeps its other files beside the real file, if `database` is a link."""
    return Path(os.path.realpath(database) + suffix)
