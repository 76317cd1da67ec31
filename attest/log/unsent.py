"""Entries that a server has yet to acknowledge, each batch in a file of its own."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from attest.errors import AttestError
from attest.files import display_path, sync_directory, write_durably
from attest.model.results.item_file import MEDIA_TYPE, ItemFile
from attest.model.results.receipt import load_versioned
from attest.wording import plural

_ORDER_DIGITS = 20


class UnsentBatches:
    """The directory `unsent/` of a workspace. Iterating gives each file's path and batch, oldest first."""

    def __init__(self, workspace: Path) -> None:
        self._directory = workspace / "unsent"

    def files(self) -> list[Path]:
        """Returns the files that wait, oldest first."""
        try:
            names = sorted(os.listdir(self._directory))
        except FileNotFoundError:
            return []
        return [self._directory / name for name in names if name.endswith(".json")]

    def keep(self, batch: ItemFile) -> Path:
        """Writes a batch durably, behind those that wait, and returns its file."""
        self._directory.mkdir(exist_ok=True)
        sync_directory(self._directory.parent)
        path = self._directory / f"{self._next_order():0{_ORDER_DIGITS}}-{os.urandom(4).hex()}.json"
        write_durably(path, msgspec.json.encode(batch), mode=0o600)
        return path

    def __iter__(self) -> Iterator[tuple[Path, ItemFile]]:
        for path in self.files():
            try:
                content = path.read_bytes()
            except FileNotFoundError:
                # Another process has sent it meanwhile.
                continue
            batch = load_versioned(
                content, display_path(path), ItemFile, MEDIA_TYPE, "file of items", "bad-items", "restore it"
            )
            yield path, batch

    def check_empty(self, cause: str | None = None) -> None:
        """Raises `unsent` if any batch waits, since it may be bad news. `cause` says why the server refused one."""
        waiting = self.files()
        if not waiting:
            return
        batches = plural(len(waiting), "batch", "batches")
        message = f"{batches} of entries in {display_path(self._directory)} did not reach the log"
        hint = "with ATTEST_LOG set, `attest log send` sends them; there is no verdict until then"
        if cause:
            message += f": {cause}"
            hint += ". Deleting a file there leaves its entries unlogged for good"
        raise AttestError("unsent", message, hint)

    def _next_order(self) -> int:
        """Returns the time, or one more than the last file's number if the clock has stepped back."""
        now = time.time_ns()
        waiting = self.files()
        last_order = waiting[-1].name[:_ORDER_DIGITS] if waiting else ""
        return max(now, int(last_order) + 1) if last_order.isdecimal() else now
