"""The text of a checkpoint (https://c2sp.org/tlog-checkpoint), which a log signs to commit to its tree.

Its three lines are the log's origin, the number of leaves, and the root hash in base64. Extension lines may follow.
"""

from msgspec import Struct

from attest.errors import IntegrityError
from attest.wire import b64
from attest.wire.merkle import HASH_SIZE


class Checkpoint(Struct, frozen=True):
    """Says that the first `size` leaves of the log named `origin` hash to `root`."""

    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        """The three lines that the log signs."""
        return f"{self.origin}\n{self.size}\n{b64.encode(self.root)}\n"

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        """Reads the text of a note, and passes over any extension lines. Raises `bad-checkpoint`."""
        try:
            origin, size_line, root_line, *extensions, after_last_line = text.split("\n")
            size = int(size_line)
            root = b64.decode(root_line)
        except ValueError:
            raise _malformed() from None
        if not origin or not all(extensions) or after_last_line:
            raise _malformed()
        # int() also takes 007, +7 and 1_0, but a size has one spelling.
        if str(size) != size_line or not 0 <= size < 2**63:
            raise _malformed()
        if len(root) != HASH_SIZE:
            raise _malformed()
        return cls(origin, size, root)


def quote_conflict(older: str, newer: str) -> str:
    """Quotes two signed checkpoints that conflict, so that anyone who has the log's public key can confirm it."""
    return f"One checkpoint:\n{older}The other:\n{newer}"


def _malformed() -> IntegrityError:
    return IntegrityError("bad-checkpoint", "the checkpoint is not an origin, a size and a root hash")
