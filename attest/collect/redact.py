"""Takes secrets out of text before it is signed or stored. A log cannot forget, so this errs on hiding."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from attest.model.vocabulary import MASK
from attest.wire.text import valid_unicode

# Shorter values turn up in ordinary text by chance.
MIN_SECRET_LENGTH = 6
# Text that holds a known value of this length surely holds the secret.
_UNMISTAKABLE_LENGTH = 16
# How far back from a cut `whole_lines` looks for the start of a PEM block.
_MAX_KEY_BLOCK = 16384

_PLAIN_WORDS = ("password", "passwd", "passphrase", "secret", "token", "credentials", "credential")
_KINDS_OF_KEY = ("api", "access", "private", "secret", "signing", "account")
# The words that name a secret: as a pattern, spelled out, and as substrings of which each holds one.
_SECRET_WORD = f"{'|'.join(_PLAIN_WORDS)}|(?:{'|'.join(_KINDS_OF_KEY)})[_-]?key"
_SECRET_WORD_SPELLINGS = (*_PLAIN_WORDS, *(f"{kind}{joint}key" for kind in _KINDS_OF_KEY for joint in ("", "_", "-")))
_SECRET_WORD_TRIGGERS = ("passw", "passphrase", "secret", "token", "credential", "key")
# The short words count only in capitals, as variables have them: `cache_key` is an ordinary fact.
_SECRET_ENDINGS = ("_PASS", "_AUTH", "_PAT", "_DSN", "_SECRETS", "_KEY", "_PWD")
# A name that ends in one of these, such as TOKEN_FILE, is about a secret and does not hold one.
_POINTS_TO_A_SECRET = ("file", "path", "dir", "url", "name", "id", "type", "count", "limit", "stdin", "env")
# What may follow `password=` and is no secret: a constant, a type, a variable, or a mask.
_NOT_A_VALUE = r"(?:none|null|nil|true|false|str|string|bytes|int|bool)(?![\w-])|\$\{?[a-z_]+\}?(?!\S)|\[REDACTED"
# A value in double quotes, in single quotes, or bare. A call or a subscript is code, and no value.
_VALUE = (
    r"""(?:(?:\\?"|&quot;)(?P<double>(?:(?!\\?"|&quot;)[^\n<]){1,4096})|'(?P<single>[^'\n<]{1,4096})"""
    rf"""|(?!{_NOT_A_VALUE}|[\w.]+[(\[])(?P<bare>[^\s"'<>=:{{\[&](?:(?!&\w+[=;])[^\s"'<>]){{0,4096}}))"""
)


class _SecretShape(NamedTuple):
    """A pattern that secrets of one kind match. Where it has named groups, only the one that matched is hidden.

    The pattern is only worth running on text that, in lower case, holds one of the `triggers`.
    """

    triggers: tuple[str, ...]
    pattern: str


class _TextRange(NamedTuple):
    start: int
    end: int


_SHAPES = (
    _SecretShape(
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[^<]{0,16384}?-----END [A-Z0-9 ]{0,50}-----|(?:(?:[\s+-]|\\n){1,80}+[A-Za-z0-9+/=]{16,}+)*+)",
    ),
    # The body of a key whose markers fell outside a diff's hunk.
    _SecretShape(
        ("\n",), r"(?m)^[ \t+-]{0,40}+(?=[a-z0-9+/]*+[A-Z])(?=[A-Z0-9+/]*+[a-z])(?P<line>[A-Za-z0-9+/]{63,76}+=*)\r?$"
    ),
    # Tokens with a known prefix: GitHub, GitLab, PyPI, npm, Hugging Face, Slack, AWS, Google, OpenAI, Stripe and age.
    _SecretShape(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9_.-]{20,}"),
    _SecretShape(("github_pat_", "glpat-", "pypi-ag"), r"(?:github_pat_|glpat-|pypi-Ag)[A-Za-z0-9_-]{20,}"),
    _SecretShape(("npm_", "hf_"), r"\b(?:npm|hf)_[A-Za-z0-9]{30,}"),
    _SecretShape(("xox", "xapp-"), r"\b(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}"),
    _SecretShape(("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<path>[A-Za-z0-9/]{20,})"),
    _SecretShape(("akia", "asia"), r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _SecretShape(("aiza", "ya29."), r"\b(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}"),
    _SecretShape(("sk-",), r"\bsk-[A-Za-z0-9_-]{20,}"),
    _SecretShape(("k_live_", "k_test_", "whsec_"), r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    _SecretShape(("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
    # A JSON Web Token.
    _SecretShape(("eyj",), r"(?<![A-Za-z0-9_-])eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*"),
    # In a URL: a password, a token in place of a user, and a signature.
    _SecretShape(
        ("://",), r"""://[^\s/:@"'<>]{0,256}+:(?!\d+[/?#])(?P<password>[^\s"'<>]{1,256}?)@(?=[^\s@/]*+(?!@))"""
    ),
    _SecretShape(("://",), r"://(?P<token>[A-Za-z0-9_-]{20,256}+)@"),
    _SecretShape(("sig=", "signature="), r"(?i)[?&;](?:x-amz-|x-goog-)?sig(?:nature)?=(?P<signature>[\w%/+=-]{16,})"),
    # In an HTTP request: its header, and curl's `-u user:password`.
    _SecretShape(("authorization",), r"""(?i)authorization["']?[:=] *["']?(?:[a-z]+ +)?(?P<header>[\w.~+/=-]{8,})"""),
    _SecretShape(("bearer ",), r"(?i)\bbearer +(?P<bearer>[\w.~+/=-]{16,})"),
    _SecretShape(
        ("-u ", "--user"), r"""(?:^|\s)(?:-u|--user)[ =]["']?[^\s:"']{1,256}+:(?!\d+(?!\S))(?P<password>[^\s"']+)"""
    ),
    # A value under a secret-looking name: in an assignment, in a variable, and after a flag.
    _SecretShape(
        _SECRET_WORD_TRIGGERS, rf"""(?i)(?:{_SECRET_WORD})(?:\\?["']|&quot;)?[ \t]*(?:=>|:=|=|:(?!:))[ \t]*{_VALUE}"""
    ),
    _SecretShape(("_pass=", "_pwd=", "_key="), rf"_(?:PASS|PWD|KEY)=(?i:{_VALUE})"),
    _SecretShape(_SECRET_WORD_TRIGGERS, rf"(?i)--(?:[a-z]{{1,20}}-){{0,3}}(?:{_SECRET_WORD}) +(?!-){_VALUE}"),
)
_EVERY_TRIGGER = tuple({trigger for shape in _SHAPES for trigger in shape.triggers})
# Keys, names and paths come again and again and seldom hold a trigger, so the answer is cached up to this length.
_MAX_CACHED_LENGTH = 200


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """True if a variable, flag or JSON key of this name is likely to hold a secret."""
    name = name.removesuffix("\n")
    lowered = name.lower()
    last_word = lowered.replace("-", "_").rpartition("_")[2]
    if last_word in _POINTS_TO_A_SECRET:
        return False
    if name not in ("KEY", "PWD") and f"_{name}".endswith(_SECRET_ENDINGS):
        return True
    if name.startswith(("ATTEST_KEY_", "ATTEST_LOG_KEY")):
        return True
    return any(_ends_a_word(lowered, word) for word in _SECRET_WORD_SPELLINGS if word in lowered)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    """Returns the values of secret-looking variables, except paths and switches."""
    values = (environment[name].strip() for name in environment if is_secret_name(name))
    return [value for value in values if value.lower() not in ("enabled", "disabled") and not _is_a_path(value)]


class Redactor:
    """Masks secrets of three kinds: those of a well-known shape, matches of `patterns`, and the values `secrets`."""

    def __init__(self, patterns: Sequence[str] = (), secrets: Iterable[str] = ()) -> None:
        self._patterns = tuple(patterns)
        self._secrets = tuple(secrets)
        spellings = {spelling for secret in self._secrets for spelling in _spellings(secret)}
        long_enough = [spelling for spelling in spellings if len(spelling) >= MIN_SECRET_LENGTH]
        self._literals = sorted(long_enough, key=len, reverse=True)

    def with_secrets(self, secrets: Iterable[str]) -> "Redactor":
        """Returns a redactor that hides these values too."""
        return Redactor(self._patterns, (*self._secrets, *secrets))

    def text(self, text: str) -> str:
        """Returns the text as valid Unicode, with a mask for each secret. Secrets that touch share one mask."""
        text = valid_unicode(text)
        secrets = self._find_secrets(text)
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

    def content(self, data: bytes) -> bytes:
        """Redacts bytes that may not be text at all, and leaves the rest of them as they are."""
        try:
            return self.text(data.decode()).encode()
        except UnicodeDecodeError:
            return self.text(data.decode("latin-1")).encode("latin-1")

    def secrets_in_arguments(self, argv: Sequence[str]) -> list[str]:
        """Returns the secrets on a command line, so that they can be hidden in the command's output too."""
        whole_words = [argv[position] for position in _secret_positions(argv)]
        parts_of_words = [word[start:end] for word in argv for start, end in self._find_secrets(word)]
        return whole_words + parts_of_words

    def arguments(self, argv: Sequence[str]) -> list[str]:
        """Redacts a command line: each word as text, and the whole of a word after a flag such as `--token`."""
        hidden = _secret_positions(argv)
        return [MASK if position in hidden else self.text(word) for position, word in enumerate(argv)]

    def value(self, value: Any, name: str = "") -> Any:
        """Redacts JSON: every string in it as text, and the whole of a string that stands under a secret-looking key.

        `name` is the key that `value` itself stands under.
        """
        if isinstance(value, str):
            return MASK if value and is_secret_name(name) else self.text(value)
        if isinstance(value, dict):
            return self._object(value, name)
        if isinstance(value, list):
            return [self.value(member, name) for member in value]
        return value

    def finds_secret_in(self, text: str) -> bool:
        """True if `text` surely holds a secret. A variable's short value, such as `postgres`, may be chance."""
        if self._find_by_pattern(text):
            return True
        return any(len(literal) >= _UNMISTAKABLE_LENGTH and literal in text for literal in self._literals)

    def _object(self, members: dict[str, Any], name: str) -> dict[str, Any]:
        label = _secret_label(members, name)
        redacted = {}
        for key, member in members.items():
            member_name = label if label and key.lower() in ("value", "data") else key
            redacted[self.text(key)] = self.value(member, member_name)
        return redacted

    def _find_secrets(self, text: str) -> list[_TextRange]:
        """Finds every secret in the untouched text, so that hiding one cannot break up another."""
        ranges = self._find_by_pattern(text)
        for literal in self._literals:
            start = text.find(literal)
            while start >= 0:
                end = start + len(literal)
                ranges.append(_TextRange(start, end))
                start = text.find(literal, end)
        return ranges

    def _find_by_pattern(self, text: str) -> list[_TextRange]:
        ranges = _find_by_shape(text)
        for pattern in self._patterns:
            matches = re.finditer(pattern, text, re.MULTILINE)
            ranges += (_TextRange(*match.span()) for match in matches if match.group())
        return ranges


def whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yields the same text, cut only at a line's end and never inside a key, so that each piece can be redacted."""
    held: list[str] = []
    for chunk in chunks:
        held.append(chunk)
        if "\n" in chunk:
            text = "".join(held)
            cut = _last_safe_cut(text)
            held = [text[cut:]]
            yield text[:cut]
    yield "".join(held)


def _last_safe_cut(text: str) -> int:
    """Returns the position after the last whole line, or before a PEM block that is still open there."""
    cut = text.rfind("\n") + 1
    block_start = text.rfind("-----BEGIN ", max(0, cut - _MAX_KEY_BLOCK), cut)
    if block_start >= 0 and text.find("-----END ", block_start, cut) < 0:
        return text.rfind("\n", 0, block_start) + 1
    return cut


def _find_by_shape(text: str) -> list[_TextRange]:
    lowered = text.lower()
    if len(lowered) <= _MAX_CACHED_LENGTH and not _has_any_trigger(lowered):
        return []
    ranges: list[_TextRange] = []
    for shape in _SHAPES:
        if _holds_one_of(lowered, shape.triggers):
            ranges += (_TextRange(*match.span(match.lastgroup or 0)) for match in re.finditer(shape.pattern, text))
    return ranges


@lru_cache(maxsize=4096)
def _has_any_trigger(lowered: str) -> bool:
    return _holds_one_of(lowered, _EVERY_TRIGGER)


def _holds_one_of(text: str, substrings: Iterable[str]) -> bool:
    # Every string of a large report comes here, and `map` is quicker than a generator.
    return any(map(text.__contains__, substrings))


def _ends_a_word(lowered: str, word: str) -> bool:
    """True if `word` occurs with no letter after it: `token` does in `token_2`, and not in `tokenizer`."""
    followers = lowered.split(word)[1:]
    return any(not "a" <= follower[:1] <= "z" for follower in followers)


def _secret_label(members: dict[str, Any], name: str) -> str | None:
    """Finds what marks an object's `value` as secret, as in {"name": "DB_PASSWORD", "value": …} or {"secret": {…}}."""
    for label in (name, *map(members.get, ("name", "Name", "key", "Key"))):
        if isinstance(label, str) and is_secret_name(label):
            return label
    return None


def _secret_positions(argv: Sequence[str]) -> set[int]:
    """Returns the positions of the words that the flag before them marks as secret."""
    return {position for position, (flag, value) in enumerate(pairwise(argv), start=1) if _marks_secret(flag, value)}


def _marks_secret(flag: str, value: str) -> bool:
    if flag in ("-u", "--user"):
        # `user:password`, but not docker's `user:1000`.
        return re.fullmatch(r"[^:/]+:(?!\d+$|:).+", value) is not None
    takes_next_word = flag.startswith("-") and "=" not in flag and not value.startswith("-")
    return takes_next_word and is_secret_name(flag)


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


def _is_a_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)
