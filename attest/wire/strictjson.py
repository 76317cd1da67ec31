"""JSON that every parser reads the same way: no duplicate keys, no NaN, no lone surrogates."""

import json
from itertools import accumulate
from typing import Any, TypeVar

import canonicaljson
import msgspec

T = TypeVar("T")
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))


def encode(value: object) -> bytes:
    """Canonical JSON. Raises ValueError for what JSON cannot hold."""
    try:
        return canonicaljson.encode_canonical_json(msgspec.to_builtins(value, str_keys=True))
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def decode(data: bytes, into: type[T]) -> T:
    """Raises ValueError, saying where."""
    try:
        # msgspec lets the last of two equal keys win; another verifier might pick the first.
        if not _is_as_written(data):
            _DUPLICATE_FINDER.decode(data.decode("utf-8"))
        return msgspec.json.decode(data, type=into)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def check_depth(data: bytes, levels: int) -> None:
    """Raises ValueError. Where a parser gives up depends on its caller's stack, so that cannot be the limit."""
    if data.count(b"[") + data.count(b"{") <= levels:
        return
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_STEPS, _ALL_BUT_STRUCTURE)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    if max(accumulate(memoryview(outside_strings).cast("b")), default=0) > levels:
        raise ValueError(f"it is nested over {levels} levels deep")


def _is_as_written(data: bytes) -> bool:
    """Whether an encoder gives these very bytes, which it never would with a key twice. It is only a short cut."""
    try:
        return len(data) < 1 << 16 and msgspec.json.encode(msgspec.json.decode(data)) == data
    except (ValueError, msgspec.MsgspecError):
        return False


def _refuse_duplicates(pairs: list[tuple[str, Any]]) -> None:
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise ValueError(f"the key {key!r} appears twice in one object")
        seen.add(key)


_DUPLICATE_FINDER = json.JSONDecoder(object_pairs_hook=_refuse_duplicates)
