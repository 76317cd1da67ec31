"""Masks the secrets in text, bytes, argument lists and JSON."""

import json
import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from attest.collect.redact import commands, layouts, search
from attest.collect.redact.keywords import lower_for_search
from attest.collect.redact.names import Secrecy, secrecy_of
from attest.collect.redact.values import SecretSpan, compiled, fits, looks_chosen, whole_value
from attest.model.vocabulary import MASK
from attest.wire.text import sniff_encoding, valid_unicode

# Shorter values turn up in ordinary text by chance.
MIN_SECRET_LENGTH = 6
# Text that holds a known value of this length surely holds the secret.
_UNMISTAKABLE_LENGTH = 16
# The keys of an object that may say what its value is, and those that may hold that value.
_LABEL_KEYS = ("name", "Name", "key", "Key", "ParameterKey", "variable", "field", "label", "element", "selector")
_VALUE_KEYS = ("value", "data", "parametervalue", "default", "text")
# The keys of an object whose members are all secret, whatever their names.
_STORES_OF_SECRETS = ("secrets", "passwords", "cookies")


class Redactor:
    """Masks secrets of three kinds: those of a well-known form, matches of `patterns`, and the values `secrets`.

    The variables, flags and keys that `exempt` names are not taken for secrets because of their name.
    """

    def __init__(self, patterns: Sequence[str] = (), secrets: Iterable[str] = (), exempt: Iterable[str] = ()) -> None:
        self._patterns = tuple(patterns)
        self._secrets = tuple(secrets)
        self._exempt = frozenset(exempt)
        spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        long_enough = [spelling for spelling in spellings if len(spelling) >= MIN_SECRET_LENGTH]
        self._literals = sorted(long_enough, key=len, reverse=True)

    def with_secrets(self, secrets: Iterable[str]) -> "Redactor":
        """Returns a redactor that hides these values too."""
        return Redactor(self._patterns, (*self._secrets, *secrets), self._exempt)

    def with_variables(self, environment: Mapping[str, str]) -> "Redactor":
        """Returns a redactor that hides the values of secret-looking variables too, except paths and switches."""
        values = (environment[name].strip() for name in environment if self._secrecy(name) >= Secrecy.LIKELY)
        return self.with_secrets(value for value in values if not _is_a_path_or_switch(value))

    def text(self, text: str) -> str:
        """Returns the text as valid Unicode, with a mask for each secret. Secrets that touch share one mask."""
        text = valid_unicode(text)
        return _masked(text, self._find_secrets(text))

    def content(self, data: bytes) -> bytes:
        """Redacts bytes that may not be text at all, and leaves the rest of them, and their encoding, as they are."""
        if encoding := _wide_encoding(data):
            # A file that was cut short may end inside a character.
            whole = len(data) - len(data) % len(" ".encode(encoding))
            text = data[:whole].decode(encoding, "replace")
            if secrets := self._find_secrets(text):
                data = _masked(text, secrets).encode(encoding) + data[whole:]
        try:
            return self.text(data.decode()).encode()
        except UnicodeDecodeError:
            return self.text(data.decode("latin-1")).encode("latin-1")

    def secrets_in_arguments(self, argv: Sequence[str]) -> list[str]:
        """Returns the secrets on a command line, so that they can be hidden in the command's output too."""
        by_place = self._find_by_place(argv)
        return [
            word[start:end]
            for position, word in enumerate(argv)
            for start, end in (*self._find_secrets(word), *by_place.get(position, ()))
        ]

    def arguments(self, argv: Sequence[str]) -> list[str]:
        """Redacts a command line: each word as text, and what its program or the flag before it marks as secret."""
        words = [valid_unicode(word) for word in argv]
        by_place = self._find_by_place(words)
        return [_masked(word, self._find_secrets(word) + by_place.get(at, [])) for at, word in enumerate(words)]

    def value(self, value: Any, name: str = "") -> Any:
        """Redacts JSON: every string in it as text, and the whole of a string that stands under a secret-looking key.

        `name` is the key that `value` itself stands under.
        """
        if isinstance(value, str):
            return self._string(value, name)
        if isinstance(value, dict):
            return self._object(value, name)
        if isinstance(value, list):
            return self._list(value, name)
        is_numeric_password = type(value) is int and value > 999 and self._secrecy(name) is Secrecy.PASSWORD
        return MASK if is_numeric_password else value

    def finds_secret_in(self, text: str) -> bool:
        """True if `text` surely holds a secret. A variable's short value, such as `postgres`, may be chance."""
        if search.in_every_reading(text, self._find_by_pattern):
            return True
        return any(len(literal) >= _UNMISTAKABLE_LENGTH and literal in text for literal in self._literals)

    def _secrecy(self, name: str) -> Secrecy:
        return secrecy_of(name, self._exempt)

    def _string(self, text: str, name: str) -> str:
        secrecy = self._secrecy(name)
        if not secrecy:
            return self.text(text)
        if secrecy >= Secrecy.LIKELY:
            return MASK if text else text
        if secrecy is Secrecy.POSSIBLE and looks_chosen(text):
            return MASK
        if "cookie" in name.lower() and layouts.cookies_at(text, 0):
            return MASK
        return self.text(text)

    def _list(self, members: list[Any], name: str) -> list[Any]:
        if not all(isinstance(member, str) for member in members):
            return [self.value(member, name) for member in members]
        if self._secrecy(name) >= Secrecy.POSSIBLE:
            return [self._string(member, name) for member in members]
        if len(members) == 2 and self._is_named_secret(*members):
            return [self.text(members[0]), MASK]
        return self.arguments(members)

    def _is_named_secret(self, name: str, value: str) -> bool:
        """True for a pair such as ["X-Api-Key", …], which a list of two names or two tests is not."""
        is_a_name = name.replace("-", "").replace("_", "").isalnum() and not name.startswith("test")
        return is_a_name and self._secrecy(name) >= Secrecy.SURE and looks_chosen(value.rpartition(" ")[2])

    def _object(self, members: dict[str, Any], name: str) -> dict[str, Any]:
        label = self._secret_label(members, name)
        is_a_store = name.lower() in _STORES_OF_SECRETS
        redacted: dict[str, Any] = {}
        for key, member in members.items():
            if key == "args" and (command_line := _command_line(members)):
                redacted[key] = self.arguments(command_line)[1:]
            elif key in ("data", "stringData") and members.get("kind") == "Secret" and isinstance(member, dict):
                redacted[key] = {self.text(field): MASK for field in member}
            elif is_a_store and isinstance(member, str) and self._is_stored_secret(key, member):
                redacted[self.text(key)] = MASK
            else:
                redacted[self.text(key)] = self.value(member, label if label and key.lower() in _VALUE_KEYS else key)
        return redacted

    def _is_stored_secret(self, key: str, value: str) -> bool:
        return key not in self._exempt and key.lower() not in ("name", "id", "domain") and looks_chosen(value)

    def _secret_label(self, members: dict[str, Any], name: str) -> str | None:
        """Finds what marks an object's `value` as secret: {"name": "DB_PASSWORD", "value": …} or {"secret": {…}}."""
        for label in filter(None, (name, *map(members.get, _LABEL_KEYS))):
            if isinstance(label, str) and self._secrecy(label) >= Secrecy.LIKELY:
                return label
        return None

    def _find_by_place(self, argv: Sequence[str]) -> dict[int, list[SecretSpan]]:
        """Finds the secrets that other words give away, by the position of the word that holds them."""
        spans: dict[int, list[SecretSpan]] = {}
        for position, start in (*self._values_of_flags(argv), *_passwords_of_programs(argv)):
            # No shell has split this word, so the secret goes on to its end.
            if span := whole_value(argv[position], start, len(argv[position])):
                spans.setdefault(position, []).append(span)
        return spans

    def _values_of_flags(self, argv: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Yields the word, and the place in it, where the value of each flag such as `--token` starts."""
        for position, word in enumerate(argv):
            if not word.startswith("-"):
                continue
            flag, equals, value = word.partition("=")
            if not equals:
                value = argv[position + 1] if position + 1 < len(argv) else "-"
            if " " in flag or value.startswith(("id=", "type=")) or not fits(value, self._secrecy(flag)):
                continue
            if equals:
                yield position, len(flag) + 1
            elif not value.startswith("-"):
                yield position + 1, 0

    def _find_secrets(self, text: str) -> list[SecretSpan]:
        """Finds every secret in the untouched text, so that hiding one cannot break up another."""
        if search.is_plainly_harmless(text):
            return self._find_known(text)
        spans = search.in_every_reading(text, self._find_in_one_reading)
        if search.may_have_colours(text):
            # A user's pattern or a known value may have what looks like a colour code in it.
            spans += self._find_known(text)
        return spans

    def _find_in_one_reading(self, text: str) -> list[SecretSpan]:
        return search.find_by_form(text, self._exempt) + self._find_known(text)

    def _find_by_pattern(self, text: str) -> list[SecretSpan]:
        return search.find_by_form(text, self._exempt) + self._find_users_patterns(text)

    def _find_known(self, text: str) -> list[SecretSpan]:
        spans = self._find_users_patterns(text)
        for literal in self._literals:
            start = text.find(literal)
            while start >= 0:
                end = start + len(literal)
                spans.append(SecretSpan(start, end))
                start = text.find(literal, end)
        return spans

    def _find_users_patterns(self, text: str) -> list[SecretSpan]:
        if not self._patterns:
            return []
        matches = (match for pattern in self._patterns for match in re.finditer(pattern, text, re.MULTILINE))
        return [SecretSpan(*match.span()) for match in matches if match.group()]


def _masked(text: str, secrets: list[SecretSpan]) -> str:
    if not secrets:
        return text
    pieces: list[str] = []
    hidden_up_to = 0
    for start, end in sorted(secrets):
        if start > hidden_up_to or not pieces:
            pieces += [text[hidden_up_to:start], MASK]
        hidden_up_to = max(hidden_up_to, end)
    pieces.append(text[hidden_up_to:])
    return "".join(pieces)


def _passwords_of_programs(argv: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yields the word, and the place in it, where each password starts that is known by its program."""
    if len(argv) < 2 or search.is_plainly_harmless(" ".join(argv)):
        return
    # Written as one line, in which nothing inside a word can be taken for its end.
    line = " ".join(compiled(r"""[\s"'`;&|<>()\\]""").sub("_", word) for word in argv)
    starts = [0, *accumulate(len(word) + 1 for word in argv)]
    for password in commands.find_in_commands(line, lower_for_search(line)):
        position = bisect_right(starts, password.start) - 1
        yield position, password.start - starts[position]


def _command_line(members: dict[str, Any]) -> list[str] | None:
    """Joins the two parts of {"command": "mysql", "args": […]}. The first word stands for the whole `command`."""
    program = members.get("command", members.get("program", members.get("cmd")))
    if isinstance(program, list) and len(program) == 1:
        (program,) = program
    words: list[Any] = [program, *members["args"]] if isinstance(members["args"], list) else []
    return words if words and all(isinstance(word, str) for word in words) else None


def _wide_encoding(data: bytes) -> str | None:
    """Returns the UTF-16 or UTF-32 that the bytes are in, with its byte order, so that a mark is kept as it is."""
    encoding = sniff_encoding(data[:4])
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-le" if data.startswith(b"\xff\xfe") else f"{encoding}-be"
    return None if encoding.startswith("utf-8") else encoding


def _spellings(secret: str) -> Iterator[str]:
    """Yields a secret as XML, URLs and JSON would write it, and each long line of one that has several."""
    secret = valid_unicode(secret)
    yield secret
    if secret.isalnum():
        return
    from urllib.parse import quote

    in_xml = secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    yield in_xml
    yield in_xml.replace('"', "&quot;")
    yield quote(secret, safe="")
    in_json = json.dumps(secret)[1:-1]
    yield in_json
    yield in_json.replace("/", "\\/")
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= _UNMISTAKABLE_LENGTH)


def _is_a_path_or_switch(value: str) -> bool:
    return value.lower() in ("enabled", "disabled") or (value.startswith("/") and os.path.exists(value))
