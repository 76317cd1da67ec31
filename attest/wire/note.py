"""C2SP signed notes under Ed25519 keys, and witnesses' cosignatures on them."""

import hashlib
from collections.abc import Sequence

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from attest.errors import IntegrityError
from attest.wire import b64

SIGNATURE = 0x01
COSIGNATURE = 0x04
MAX_SIGNATURES = 100
_LINE_START = "\N{EM DASH} "


class NoteKey(Struct, frozen=True):
    name: str
    kind: int
    raw: bytes

    @property
    def id(self) -> bytes:
        return hashlib.sha256(self.name.encode() + b"\n" + bytes([self.kind]) + self.raw).digest()[:4]

    @property
    def vkey(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64.encode(bytes([self.kind]) + self.raw)}"

    @classmethod
    def parse(cls, vkey: str) -> "NoteKey":
        """Raises ValueError."""
        try:
            name, key_id, encoded = vkey.split("+", 2)
            material = b64.decode(encoded)
        except ValueError:
            raise ValueError("not a verifier key of the form NAME+ID+BASE64") from None
        if not _is_key_name(name) or len(material) != 33 or material[0] not in (SIGNATURE, COSIGNATURE):
            raise ValueError("not an Ed25519 verifier key")
        key = cls(name, material[0], material[1:])
        if key.id.hex() != key_id:
            raise ValueError("the key's id does not match its name and bytes")
        return key

    def signed(self, text: str, signature: bytes) -> bool:
        if self.kind == COSIGNATURE:
            time, signature = int.from_bytes(signature[:8]), signature[8:]
            if time >= 2**63:
                return False
            text = _cosigned(text, time)
        try:
            Ed25519PublicKey.from_public_bytes(self.raw).verify(signature, text.encode())
        except InvalidSignature:
            return False
        return True


class Note(Struct, frozen=True):
    text: str
    signers: frozenset[NoteKey]


def public_key(name: str, private: Ed25519PrivateKey) -> NoteKey:
    return NoteKey(name, SIGNATURE, private.public_key().public_bytes_raw())


def sign(text: str, name: str, private: Ed25519PrivateKey) -> str:
    signature = public_key(name, private).id + private.sign(text.encode())
    return f"{text}\n{_LINE_START}{name} {b64.encode(signature)}\n"


def cosigner_key(name: str, private: Ed25519PrivateKey) -> NoteKey:
    return NoteKey(name, COSIGNATURE, private.public_key().public_bytes_raw())


def cosign(text: str, name: str, private: Ed25519PrivateKey, time: int) -> str:
    """One more signature line for the note."""
    signature = cosigner_key(name, private).id + time.to_bytes(8) + private.sign(_cosigned(text, time).encode())
    return f"{_LINE_START}{name} {b64.encode(signature)}\n"


def lines_of(key: NoteKey, block: str) -> str:
    """Those of some signature lines that name `key`."""
    parsed = ((line, *_parse_signature(line)) for line in block.splitlines())
    return "".join(f"{line}\n" for line, name, signature in parsed if (name, signature[:4]) == (key.name, key.id))


def _cosigned(text: str, time: int) -> str:
    return f"cosignature/v1\ntime {time}\n{text}"


def open_note(note: str, known: Sequence[NoteKey]) -> Note:
    """The text, and which of `known` signed it. At least one did, and none of them signed badly."""
    body, separator, block = note.rpartition("\n\n")
    lines = block.split("\n")
    if not separator or lines.pop() != "" or any(char < " " and char != "\n" for char in note):
        raise IntegrityError("bad-checkpoint", "this is not a signed note")
    if not 0 < len(lines) <= MAX_SIGNATURES:
        raise IntegrityError("bad-checkpoint", f"a note has 1 to {MAX_SIGNATURES} signatures")
    text = body + "\n"
    signers = set()
    for line in lines:
        name, signature = _parse_signature(line)
        for key in known:
            if (key.name, key.id) != (name, signature[:4]):
                continue
            if not key.signed(text, signature[4:]):
                raise IntegrityError("bad-checkpoint", f"the signature of {name} does not match the text")
            signers.add(key)
    if not signers:
        raise IntegrityError("untrusted-log", "no trusted key signed the note")
    return Note(text, frozenset(signers))


def _parse_signature(line: str) -> tuple[str, bytes]:
    name, _, encoded = line.removeprefix(_LINE_START).partition(" ")
    try:
        signature = b64.decode(encoded)
    except ValueError:
        signature = b""
    if not line.startswith(_LINE_START) or not _is_key_name(name) or len(signature) <= 4:
        raise IntegrityError("bad-checkpoint", "a signature line of the note is malformed")
    return name, signature


def _is_key_name(name: str) -> bool:
    return bool(name) and not any(char == "+" or char.isspace() for char in name)
