"""Signed notes (https://c2sp.org/signed-note), and witnesses' cosignatures (https://c2sp.org/tlog-cosignature).

A note is text that people can read, then an empty line, then one line for each signature:

    log.example
    7
    <root hash>

    — log.example <base64 of the key's id and an Ed25519 signature>
    — witness.example <base64 of the key's id, a time and an Ed25519 signature>

A log signs its checkpoint in this way. A witness adds a line once it has seen that the log only grew, which is how a
verifier learns that others were shown the same log. A witness signs the text behind a header that holds the time.

A line names its key by a name and a four-byte id. These only choose which of the verifier's own keys to try. Lines of
other keys are passed over, so anyone can add one. A line of a known key that does not match refuses the whole note.
"""

import hashlib
from collections.abc import Sequence

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from attest.errors import IntegrityError
from attest.wire import b64

# The two kinds of key, by the byte that the specifications give them.
SIGNATURE = 0x01
COSIGNATURE = 0x04

MAX_SIGNATURES = 100

_LINE_START = "\N{EM DASH} "
_KEY_SIZE = 32
_KEY_ID_SIZE = 4
_TIME_SIZE = 8


class NoteKey(Struct, frozen=True):
    """A named Ed25519 public key. `kind` is SIGNATURE for a log's and COSIGNATURE for a witness's."""

    name: str
    kind: int
    raw: bytes

    @property
    def id(self) -> bytes:
        """The four bytes by which a signature line names this key, besides its name."""
        return hashlib.sha256(self.name.encode() + b"\n" + bytes([self.kind]) + self.raw).digest()[:_KEY_ID_SIZE]

    @property
    def vkey(self) -> str:
        """The key as a verifier key, NAME+ID+BASE64, which is how a trust file holds it."""
        return f"{self.name}+{self.id.hex()}+{b64.encode(bytes([self.kind]) + self.raw)}"

    @classmethod
    def parse(cls, vkey: str) -> "NoteKey":
        """Reads a verifier key, and checks its id against its name and bytes. Raises ValueError."""
        try:
            name, key_id, encoded = vkey.split("+", 2)
            material = b64.decode(encoded)
        except ValueError:
            raise ValueError("not a verifier key of the form NAME+ID+BASE64") from None
        if not _is_key_name(name) or len(material) != 1 + _KEY_SIZE or material[0] not in (SIGNATURE, COSIGNATURE):
            raise ValueError("not an Ed25519 verifier key")
        key = cls(name, kind=material[0], raw=material[1:])
        if key.id.hex() != key_id:
            raise ValueError("the key's id does not match its name and bytes")
        return key

    def signed(self, text: str, signature: bytes) -> bool:
        """Returns True if this key signed `text`. A witness's `signature` starts with the time of signing."""
        message = text
        if self.kind == COSIGNATURE:
            time = int.from_bytes(signature[:_TIME_SIZE])
            if time >= 2**63:
                return False
            message = _cosigned_message(text, time)
            signature = signature[_TIME_SIZE:]
        try:
            Ed25519PublicKey.from_public_bytes(self.raw).verify(signature, message.encode())
        except InvalidSignature:
            return False
        return True


class VerifiedNote(Struct, frozen=True):
    """The text of a note, and the known keys whose signatures on it hold."""

    text: str
    signers: frozenset[NoteKey]


class _SignatureLine(Struct, frozen=True):
    name: str
    key_id: bytes
    signature: bytes

    @classmethod
    def parse(cls, line: str) -> "_SignatureLine":
        malformed = IntegrityError("bad-checkpoint", "a signature line of the note is malformed")
        name, _, encoded = line.removeprefix(_LINE_START).partition(" ")
        try:
            decoded = b64.decode(encoded)
        except ValueError:
            raise malformed from None
        if not line.startswith(_LINE_START) or not _is_key_name(name) or len(decoded) <= _KEY_ID_SIZE:
            raise malformed
        return cls(name, key_id=decoded[:_KEY_ID_SIZE], signature=decoded[_KEY_ID_SIZE:])

    def names(self, key: NoteKey) -> bool:
        return self.name == key.name and self.key_id == key.id


def open_note(note: str, known: Sequence[NoteKey]) -> VerifiedNote:
    """Checks a note's signatures, and returns its text and which of the `known` keys signed it.

    Raises `bad-checkpoint` if the note is malformed or a known key's signature does not match, and `untrusted-log`
    if no known key signed.
    """
    text, lines = _split(note)
    signers = set()
    for line in map(_SignatureLine.parse, lines):
        for key in filter(line.names, known):
            if not key.signed(text, line.signature):
                raise IntegrityError("bad-checkpoint", f"the signature of {line.name} does not match the text")
            signers.add(key)
    if not signers:
        raise IntegrityError("untrusted-log", "no trusted key signed the note")
    return VerifiedNote(text, frozenset(signers))


def signature_lines_of(key: NoteKey, block: str) -> str:
    """Returns those signature lines in `block` that name `key`, unverified. Raises `bad-checkpoint` for a bad line."""
    return "".join(f"{line}\n" for line in block.splitlines() if _SignatureLine.parse(line).names(key))


def public_key(name: str, private: Ed25519PrivateKey) -> NoteKey:
    """Returns the key that verifies what `sign` writes under this name."""
    return NoteKey(name, SIGNATURE, private.public_key().public_bytes_raw())


def sign(text: str, name: str, private: Ed25519PrivateKey) -> str:
    """Returns a whole note: `text`, which ends in a line break, then an empty line and one signature line."""
    line = _format_line(public_key(name, private), private.sign(text.encode()))
    return f"{text}\n{line}"


def cosigner_key(name: str, private: Ed25519PrivateKey) -> NoteKey:
    """Returns the key that verifies what `cosign` writes under this name."""
    return NoteKey(name, COSIGNATURE, private.public_key().public_bytes_raw())


def cosign(text: str, name: str, private: Ed25519PrivateKey, time: int) -> str:
    """Returns a witness's signature line, to append to the note of `text`. `time` is in seconds since 1970."""
    signature = private.sign(_cosigned_message(text, time).encode())
    return _format_line(cosigner_key(name, private), time.to_bytes(_TIME_SIZE) + signature)


def _split(note: str) -> tuple[str, list[str]]:
    """Splits a note at its last empty line, into its text and its signature lines."""
    body, separator, block = note.rpartition("\n\n")
    *lines, after_last_line = block.split("\n")
    has_control_character = any(char < " " and char != "\n" for char in note)
    if not separator or after_last_line or has_control_character:
        raise IntegrityError("bad-checkpoint", "this is not a signed note")
    if not 0 < len(lines) <= MAX_SIGNATURES:
        raise IntegrityError("bad-checkpoint", f"a note has 1 to {MAX_SIGNATURES} signatures")
    return body + "\n", lines


def _format_line(key: NoteKey, signature: bytes) -> str:
    return f"{_LINE_START}{key.name} {b64.encode(key.id + signature)}\n"


def _cosigned_message(text: str, time: int) -> str:
    return f"cosignature/v1\ntime {time}\n{text}"


def _is_key_name(name: str) -> bool:
    return bool(name) and not any(char == "+" or char.isspace() for char in name)
