"""What a statement is about. Each subject has one canonical `algorithm:hex`, its ref."""

import hashlib
import re
import unicodedata

from msgspec import Struct

GIT_TREE = "gitTree"
DIR_HASH = "dirHash"
SHA256 = "sha256"
NAME = "attestName"
RUN = "attestRun"
ENTRY = "attestEntry"
KEY = "attestKey"
IDENTITY = "attestIdentity"
SOURCE = "attestSource"

ALGORITHMS = (GIT_TREE, DIR_HASH, SHA256, NAME, RUN, ENTRY, KEY, IDENTITY, SOURCE)
_REF = re.compile(f"(?:{'|'.join(ALGORITHMS)}):[0-9a-f]{{64}}|{GIT_TREE}:[0-9a-f]{{40}}")


def is_ref(text: str) -> bool:
    return _REF.fullmatch(text) is not None


class Subject(Struct, frozen=True, forbid_unknown_fields=True):
    """`name` is for people. Only `digest` identifies."""

    name: str
    digest: dict[str, str]

    def __post_init__(self) -> None:
        if len(self.digest) != 1 or not is_ref(self.ref):
            raise ValueError("a subject has exactly one digest, of a known algorithm, in lowercase hex")

    @classmethod
    def of(cls, ref: str, name: str | None = None) -> "Subject":
        algorithm, _, value = ref.partition(":")
        return cls(name or short_ref(ref), {algorithm: value})

    @classmethod
    def labelled(cls, algorithm: str, text: str) -> "Subject":
        """A name, run or source revision, which has no bytes of its own to hash."""
        text = unicodedata.normalize("NFC", text)
        return cls(text, {algorithm: hashlib.sha256(text.encode()).hexdigest()})

    @property
    def algorithm(self) -> str:
        return next(iter(self.digest))

    @property
    def hex(self) -> str:
        return self.digest[self.algorithm]

    @property
    def ref(self) -> str:
        ((algorithm, value),) = self.digest.items()
        return f"{algorithm}:{value}"

    @property
    def is_tree(self) -> bool:
        return self.algorithm in (GIT_TREE, DIR_HASH)

    def __str__(self) -> str:
        brief = short_ref(self.ref)
        return brief if self.name == brief else f"{self.name} ({brief})"


def short(hex_id: str) -> str:
    return hex_id[:12]


def short_ref(ref: str) -> str:
    algorithm, _, value = ref.partition(":")
    return f"{algorithm}:{short(value)}"


def entry_ref(entry_id: str) -> str:
    return f"{ENTRY}:{entry_id}"


def key_ref(key_id: str) -> str:
    return f"{KEY}:{key_id}"


def identity_ref(identity_id: str) -> str:
    return f"{IDENTITY}:{identity_id}"


def content_ref(data: bytes) -> str:
    return f"{SHA256}:{hashlib.sha256(data).hexdigest()}"
