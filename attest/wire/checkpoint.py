"""The text of a C2SP tlog-checkpoint."""

from msgspec import Struct

from attest.errors import IntegrityError
from attest.wire import b64


class Checkpoint(Struct, frozen=True):
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64.encode(self.root)}\n"

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        try:
            origin, size, root, *extensions, end = text.split("\n")
            parsed = cls(origin, int(size), b64.decode(root))
            # int() also takes 007, +7 and 1_0; a size has one spelling.
            well_formed = str(parsed.size) == size and 0 <= parsed.size < 2**63 and len(parsed.root) == 32
            if well_formed and origin and all(extensions) and not end:
                return parsed
        except ValueError:
            pass
        raise IntegrityError("bad-checkpoint", "the checkpoint is not an origin, a size and a root hash")


def both(older: str, newer: str) -> str:
    """Two signed checkpoints, on which anyone who has the log's key can check a charge."""
    return f"One checkpoint:\n{older}The other:\n{newer}"
