"""Takes secrets out of text before it is signed or stored. A log cannot forget, so this errs on hiding."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from attest.model.vocabulary import MASK
from attest.wire.text import valid_unicode

# Shorter values turn up in ordinary text by chance.
MIN_SECRET_LENGTH = 6

_PLAIN_WORDS = ("password", "passwd", "passphrase", "secret", "token", "credentials", "credential")
_KINDS_OF_KEY = ("api", "access", "private", "secret", "signing", "account")
_WORDS = f"{'|'.join(_PLAIN_WORDS)}|(?:{'|'.join(_KINDS_OF_KEY)})[_-]?key"
_SPELLINGS = (*_PLAIN_WORDS, *(f"{kind}{joint}key" for kind in _KINDS_OF_KEY for joint in ("", "_", "-")))
_TRIGGERS = ("passw", "passphrase", "secret", "token", "credential", "key")
# The short words count only in capitals, as variables have them: `cache_key` is an ordinary fact.
_SECRET_ENDINGS = ("_PASS", "_AUTH", "_PAT", "_DSN", "_SECRETS", "_KEY", "_PWD")
_POINTS_TO_A_SECRET = ("file", "path", "dir", "url", "name", "id", "type", "count", "limit", "stdin", "env")
_NOT_A_VALUE = r"(?:none|null|nil|true|false|str|string|bytes|int|bool)(?![\w-])|\$\{?[a-z_]+\}?(?!\S)|\[REDACTED"
_VALUE = (
    r"""(?:(?:\\?"|&quot;)(?P<double>(?:(?!\\?"|&quot;)[^\n<]){1,4096})|'(?P<single>[^'\n<]{1,4096})"""
    rf"""|(?!{_NOT_A_VALUE}|[\w.]+[(\[])(?P<bare>[^\s"'<>=:{{\[&](?:(?!&\w+[=;])[^\s"'<>]){{0,4096}}))"""
)

# (substrings that the lower-cased text must hold for the pattern to be worth running, pattern).
# Where a pattern has named groups, only the one that matched is hidden.
_SHAPES: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[^<]{0,16384}?-----END [A-Z0-9 ]{0,50}-----|(?:(?:[\s+-]|\\n){1,80}+[A-Za-z0-9+/=]{16,}+)*+)",
    ),
    # The body of a key whose markers fell outside a diff's hunk.
    (("\n",), r"(?m)^[ \t+-]{0,40}+(?=[a-z0-9+/]*+[A-Z])(?=[A-Z0-9+/]*+[a-z])(?P<line>[A-Za-z0-9+/]{63,76}+=*)\r?$"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9_.-]{20,}"),
    (("github_pat_", "glpat-", "pypi-ag"), r"(?:github_pat_|glpat-|pypi-Ag)[A-Za-z0-9_-]{20,}"),
    (("npm_", "hf_"), r"\b(?:npm|hf)_[A-Za-z0-9]{30,}"),
    (("xox", "xapp-"), r"\b(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<path>[A-Za-z0-9/]{20,})"),
    (("akia", "asia"), r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (("aiza", "ya29."), r"\b(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}"),
    (("sk-",), r"\bsk-[A-Za-z0-9_-]{20,}"),
    (("k_live_", "k_test_", "whsec_"), r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    (("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
    (("eyj",), r"(?<![A-Za-z0-9_-])eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*"),
    (("://",), r"""://[^\s/:@"'<>]{0,256}+:(?!\d+[/?#])(?P<password>[^\s"'<>]{1,256}?)@(?=[^\s@/]*+(?!@))"""),
    (("://",), r"://(?P<token>[A-Za-z0-9_-]{20,256}+)@"),
    (("sig=", "signature="), r"(?i)[?&;](?:x-amz-|x-goog-)?sig(?:nature)?=(?P<signature>[\w%/+=-]{16,})"),
    (("authorization",), r"""(?i)authorization["']?[:=] *["']?(?:[a-z]+ +)?(?P<header>[\w.~+/=-]{8,})"""),
    (("bearer ",), r"(?i)\bbearer +(?P<bearer>[\w.~+/=-]{16,})"),
    (("-u ", "--user"), r"""(?:^|\s)(?:-u|--user)[ =]["']?[^\s:"']{1,256}+:(?!\d+(?!\S))(?P<password>[^\s"']+)"""),
    (_TRIGGERS, rf"""(?i)(?:{_WORDS})(?:\\?["']|&quot;)?[ \t]*(?:=>|:=|=|:(?!:))[ \t]*{_VALUE}"""),
    (("_pass=", "_pwd=", "_key="), rf"_(?:PASS|PWD|KEY)=(?i:{_VALUE})"),
    (_TRIGGERS, rf"(?i)--(?:[a-z]{{1,20}}-){{0,3}}(?:{_WORDS}) +(?!-){_VALUE}"),
)
_EVERY_TRIGGER = tuple({trigger for triggers, _ in _SHAPES for trigger in triggers})
# Keys, names and paths come again and again, and seldom hold a trigger.
_SHORT = 200


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    name = name.removesuffix("\n")
    lowered = name.lower()
    if lowered.replace("-", "_").rpartition("_")[2] in _POINTS_TO_A_SECRET:
        return False
    if name not in ("KEY", "PWD") and f"_{name}".endswith(_SECRET_ENDINGS):
        return True
    if name.startswith(("ATTEST_KEY_", "ATTEST_LOG_KEY")):
        return True
    words = filter(lowered.__contains__, _SPELLINGS)
    rests = (rest for word in words for rest in lowered.split(word)[1:])
    return any(not "a" <= rest[:1] <= "z" for rest in rests)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    """The values of secret-looking variables, but for paths and switches."""
    values = (environment[name].strip() for name in environment if is_secret_name(name))
    return [each for each in values if each.lower() not in ("enabled", "disabled") and not _is_a_path(each)]


class Redactor:
    def __init__(self, patterns: Sequence[str] = (), secrets: Iterable[str] = ()) -> None:
        self._patterns = tuple(patterns)
        self._secrets = tuple(secrets)
        spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        self._literals = sorted((each for each in spellings if len(each) >= MIN_SECRET_LENGTH), key=len, reverse=True)

    def knowing(self, secrets: Iterable[str]) -> "Redactor":
        return Redactor(self._patterns, (*self._secrets, *secrets))

    def text(self, text: str) -> str:
        text = valid_unicode(text)
        if not (spans := self._spans(text)):
            return text
        pieces: list[str] = []
        done = 0
        for start, end in sorted(spans):
            if start > done or not pieces:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join((*pieces, text[done:]))

    def content(self, data: bytes) -> bytes:
        """Redacts bytes that may not be text at all, and leaves the rest of them as they are."""
        try:
            return self.text(data.decode()).encode()
        except UnicodeDecodeError:
            return self.text(data.decode("latin-1")).encode("latin-1")

    def secrets_in_arguments(self, argv: Sequence[str]) -> list[str]:
        found = [argv[n] for n in _secret_positions(argv)]
        return found + [word[start:end] for word in argv for start, end in self._spans(word)]

    def arguments(self, argv: Sequence[str]) -> list[str]:
        hidden = _secret_positions(argv)
        return [MASK if n in hidden else self.text(word) for n, word in enumerate(argv)]

    def value(self, value: Any, name: str = "") -> Any:
        """Redacts JSON: every string in it, and whole strings that stand under a secret-looking key."""
        if isinstance(value, str):
            return MASK if value and is_secret_name(name) else self.text(value)
        if isinstance(value, dict):
            # As in {"name": "DB_PASSWORD", "value": …} and {"secret": {"value": …}}.
            labels = (name, *(value.get(each) for each in ("name", "Name", "key", "Key")))
            label = next((each for each in labels if isinstance(each, str) and is_secret_name(each)), None)
            return {
                self.text(key): self.value(each, label if label and key.lower() in ("value", "data") else key)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self.value(each, name) for each in value]
        return value

    def recognises(self, text: str) -> bool:
        """Whether `text` surely holds a secret. A short variable's value, such as `postgres`, may be chance."""
        return any(self._shape_spans(text)) or any(len(each) >= 16 and each in text for each in self._literals)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """Found in the untouched text, so that hiding one secret cannot break up another."""
        spans = self._shape_spans(text)
        for literal in self._literals:
            start = text.find(literal)
            while start >= 0:
                spans.append((start, start + len(literal)))
                start = text.find(literal, start + len(literal))
        return spans

    def _shape_spans(self, text: str) -> list[tuple[int, int]]:
        lowered = text.lower()
        spans: list[tuple[int, int]] = []
        for triggers, pattern in _SHAPES if len(lowered) > _SHORT or _has_a_trigger(lowered) else ():
            if any(map(lowered.__contains__, triggers)):
                spans += (found.span(found.lastgroup or 0) for found in re.finditer(pattern, text))
        for pattern in self._patterns:
            spans += (found.span() for found in re.finditer(pattern, text, re.MULTILINE) if found[0])
        return spans


@lru_cache(maxsize=4096)
def _has_a_trigger(lowered: str) -> bool:
    return any(map(lowered.__contains__, _EVERY_TRIGGER))


def whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    """The same text, cut only at a line's end and never inside a key, so that each piece can be redacted."""
    held: list[str] = []
    for chunk in chunks:
        held.append(chunk)
        if "\n" in chunk:
            text = "".join(held)
            cut = text.rfind("\n") + 1
            opened = text.rfind("-----BEGIN ", max(0, cut - 16384), cut)
            if opened >= 0 and text.find("-----END ", opened, cut) < 0:
                cut = text.rfind("\n", 0, opened) + 1
            held = [text[cut:]]
            yield text[:cut]
    yield "".join(held)


def _secret_positions(argv: Sequence[str]) -> set[int]:
    positions = set()
    for n, (flag, value) in enumerate(pairwise(argv), start=1):
        named = flag.startswith("-") and "=" not in flag and is_secret_name(flag) and not value.startswith("-")
        if named or (flag in ("-u", "--user") and re.fullmatch(r"[^:/]+:(?!\d+$|:).+", value)):
            positions.add(n)
    return positions


def _spellings(secret: str) -> Iterator[str]:
    """A secret as reports, URLs and JSON would write it, and each long line of one that has several."""
    secret = valid_unicode(secret)
    yield secret
    if not secret.isalnum():
        from urllib.parse import quote

        in_xml = secret.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        yield from (in_xml, in_xml.replace('"', "&quot;"), quote(secret, safe=""), json.dumps(secret)[1:-1])
        yield json.dumps(secret)[1:-1].replace("/", "\\/")
        yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= 16)


def _is_a_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)
