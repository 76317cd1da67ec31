"""Snapshots as files."""

from contextlib import suppress
from pathlib import Path

from attest.files import shown, sync_directory, unreadable, write_durably


class Folder:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self, name: str) -> bytes | None:
        try:
            return (self._directory / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise unreadable(self._directory / name, "snapshot", error) from None

    def write(self, name: str, content: bytes) -> None:
        path = self._directory / name
        for directory in (self._directory, path.parent.parent, path.parent):
            if not directory.is_dir():
                directory.mkdir(exist_ok=True)
                sync_directory(directory.parent)
        write_durably(path, content)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            (self._directory / name).unlink()
            sync_directory((self._directory / name).parent)

    def place(self, name: str) -> str:
        return shown(self._directory / name)
