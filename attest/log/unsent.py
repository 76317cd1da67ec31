"""Entries that a server has yet to acknowledge, each batch in a file of its own."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from attest.errors import AttestError
from attest.files import shown, sync_directory, write_durably
from attest.model.results.item_file import MEDIA_TYPE, ItemFile
from attest.model.results.receipt import load_versioned
from attest.wording import plural


class Unsent:
    def __init__(self, workspace: Path) -> None:
        self._directory = workspace / "unsent"

    def files(self) -> list[Path]:
        try:
            return [self._directory / each for each in sorted(os.listdir(self._directory)) if each.endswith(".json")]
        except FileNotFoundError:
            return []

    def keep(self, items: ItemFile) -> Path:
        self._directory.mkdir(exist_ok=True)
        sync_directory(self._directory.parent)
        # After whatever waits already, even if the clock has stepped back.
        order = max([time.time_ns(), *(int(e.name[:20]) + 1 for e in self.files()[-1:] if e.name[:20].isdecimal())])
        path = self._directory / f"{order:020}-{os.urandom(4).hex()}.json"
        write_durably(path, msgspec.json.encode(items), mode=0o600)
        return path

    def __iter__(self) -> Iterator[tuple[Path, ItemFile]]:
        for path in self.files():
            # Another process may have sent it meanwhile.
            with suppress(FileNotFoundError):
                content = path.read_bytes()
                yield (
                    path,
                    load_versioned(
                        content, shown(path), ItemFile, MEDIA_TYPE, "file of items", "bad-items", "restore it"
                    ),
                )

    def check_none(self, cause: str | None = None) -> None:
        """Any of them may be bad news."""
        if waiting := self.files():
            batches = plural(len(waiting), "batch", "batches")
            message = f"{batches} of entries in {shown(self._directory)} did not reach the log"
            hint = "with ATTEST_LOG set, `attest log send` sends them; there is no verdict until then"
            hint += ". Deleting a file there leaves its entries unlogged for good" if cause else ""
            raise AttestError("unsent", f"{message}: {cause}" if cause else message, hint)
