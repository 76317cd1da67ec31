"""JSON that every parser reads the same way: no duplicate keys, no NaN, no lone surrogates."""

import json
from typing import Any, TypeVar

import canonicaljson
import msgspec

T = TypeVar("T")

_MAX_ROUND_TRIP_BYTES = 1 << 16
_ALL_BUT_BRACKETS_AND_QUOTES = bytes(byte for byte in range(256) if byte not in b'[]{}"')


def encode(value: object) -> bytes:
    """Returns `value` as canonical JSON: UTF-8, sorted keys, no spaces. Raises ValueError for what JSON cannot hold."""
    try:
        return canonicaljson.encode_canonical_json(msgspec.to_builtins(value, str_keys=True))
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def decode(data: bytes, into: type[T]) -> T:
    """Parses strict JSON into the type `into`. Raises ValueError, which says where the fault is."""
    try:
        _check_keys_are_unique(data)
        return msgspec.json.decode(data, type=into)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}, column {error.colno}: {error.msg}") from None
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def check_depth(data: bytes, levels: int) -> None:
    """Raises ValueError if the JSON nests more than `levels` arrays and objects. It does not parse it.

    Where a parser gives up depends on its caller's stack, so that cannot be the limit.
    """
    if data.count(b"[") + data.count(b"{") <= levels:
        return
    depth = 0
    for bracket in _brackets_outside_strings(data):
        depth += 1 if bracket in b"[{" else -1
        if depth > levels:
            raise ValueError(f"it is nested over {levels} levels deep")


def _brackets_outside_strings(data: bytes) -> bytes:
    # Once the escaped backslashes and then the escaped quotes are gone, each quote starts or ends a string.
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    skeleton = unescaped.translate(None, delete=_ALL_BUT_BRACKETS_AND_QUOTES)
    # Most strings are empty by now. Dropping them keeps the list of parts short.
    parts = skeleton.replace(b'""', b"").split(b'"')
    return b"".join(parts[::2])


def _check_keys_are_unique(data: bytes) -> None:
    """Raises ValueError if an object has a key twice. msgspec lets the last win, and another verifier might not."""
    # An encoder never writes a key twice. So what survives a round trip, as most statements do, needs no slow parse.
    if not _survives_round_trip(data):
        _DUPLICATE_FINDER.decode(data.decode("utf-8"))


def _survives_round_trip(data: bytes) -> bool:
    if len(data) >= _MAX_ROUND_TRIP_BYTES:
        return False
    try:
        return msgspec.json.encode(msgspec.json.decode(data)) == data
    except (ValueError, msgspec.MsgspecError):
        return False


def _refuse_duplicates(pairs: list[tuple[str, Any]]) -> None:
    keys = set()
    for key, _ in pairs:
        if key in keys:
            raise ValueError(f"the key {key!r} appears twice in one object")
        keys.add(key)


_DUPLICATE_FINDER = json.JSONDecoder(object_pairs_hook=_refuse_duplicates)
