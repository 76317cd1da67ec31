"""Snapshots as files in a local directory."""

from contextlib import suppress
from pathlib import Path

from attest.files import display_path, sync_directory, unreadable_error, write_durably


class Folder:
    """Keeps blobs as files under a directory. Each write and deletion is synced before it returns."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self, name: str) -> bytes | None:
        """Returns a file's content, or None if it is absent. Raises `unreadable-file`."""
        try:
            return (self._directory / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise unreadable_error(self._directory / name, "snapshot", error) from None

    def write(self, name: str, content: bytes) -> None:
        """Writes a file atomically, and makes the two directories in its name if they are absent."""
        path = self._directory / name
        for directory in (self._directory, path.parent.parent, path.parent):
            if not directory.is_dir():
                directory.mkdir(exist_ok=True)
                sync_directory(directory.parent)
        write_durably(path, content)

    def delete(self, name: str) -> None:
        """Removes a file, if it is there."""
        path = self._directory / name
        with suppress(FileNotFoundError):
            path.unlink()
            sync_directory(path.parent)

    def place(self, name: str) -> str:
        """Returns the file's path, for a message."""
        return display_path(self._directory / name)
