"""What a redacted string may have been. A condition or a schema must give its result whichever it was."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from typing import Any

from attest.model.vocabulary import MASK

REDACTED = "it reads a value that was redacted"


def strings_in(value: Any) -> Iterator[str]:
    """Yields every string in JSON data at any depth, and every key."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for key, member in value.items():
            yield key
            yield from strings_in(member)
    elif isinstance(value, list):
        for member in value:
            yield from strings_in(member)


def holds_mask(value: Any) -> bool:
    """Returns True if any string or key in JSON data was redacted, wholly or in part."""
    return any(MASK in text for text in strings_in(value))


def may_have_been(masked: str, text: str) -> bool:
    """Returns True if `masked` was redacted, and what is left at its two ends fits `text`."""
    parts = masked.split(MASK)
    return len(parts) > 1 and text.startswith(parts[0]) and text.endswith(parts[-1])


def with_unknowns(value: Any) -> Any:
    """Returns a copy with a different number in place of each redacted string.

    No two of them are then equal, and a test of their text is an error.
    """
    numbers = count()
    return _with_stand_ins(value, lambda masked: next(numbers))


def with_guesses(value: Any, guesses: Iterable[str]) -> Iterator[Any]:
    """Yields a copy for each guess that fits, with that guess in place of each redacted string that it fits."""
    masked_texts = {text for text in strings_in(value) if MASK in text}
    for guess in guesses:
        if any(may_have_been(masked, guess) for masked in masked_texts):
            yield _with_guess(value, guess)


def _with_guess(value: Any, guess: str) -> Any:
    return _with_stand_ins(value, lambda masked: guess if may_have_been(masked, guess) else masked)


def _with_stand_ins(value: Any, stand_in: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return stand_in(value) if MASK in value else value
    if isinstance(value, list):
        return [_with_stand_ins(member, stand_in) for member in value]
    if not isinstance(value, Mapping):
        return value
    copy = {key: _with_stand_ins(member, stand_in) for key, member in value.items()}
    # A redacted key stays beside its stand-in, since several keys may have become that one.
    for key in value:
        if MASK in key:
            copy.setdefault(stand_in(key), copy[key])
    return copy
