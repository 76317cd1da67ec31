"""Says whether a variable, flag, header or key of some name holds a secret."""

import re
from enum import IntEnum
from functools import lru_cache

from attest.collect.redact.keywords import KeywordSet, holds_one_of

# Every name that may hold a secret has one of these in it, in lower case.
KEYWORDS = ("pass", "pw", "secret", "token", "cred", "key", "auth", "cookie", "sess", "psk", "_pat", "_dsn", ".sid")
_KEYWORD_SET = KeywordSet(KEYWORDS)
# The variables that hold attest's own secrets start with this.
OWN_PREFIX = "ATTEST_"

_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "passcode", "requirepass", "storepass", "keypass", "sshpass")
_OTHER_ENDINGS = ("secret", "token", "credential", "credentials", "masterauth", "authorization")
_SHORT_PASSWORDS = ("pass", "pwd", "pw", "psk")
# These count only in capitals, as variables have them.
_VARIABLE_ENDINGS = ("_AUTH", "_PAT", "_DSN", "_SECRETS", "_KEY", "_CREDS", "_COOKIE")
_DOUBTFUL_WORDS = (
    "auth",
    "creds",
    "secrets",
    "passwords",
    "sessionid",
    "jsessionid",
    "phpsessid",
    "sid",
    "cookie",
    "cookies",
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SECRET_KEYS = _words(
    "api access private secret signing account encryption master license licence client app application auth ssh "
    "deploy shared preshared subscription admin hmac jwt webhook functions"
)
_OPEN_KEYS = _words("public pub publishable cache idempotency primary foreign sort partition object routing host")
# A name that ends in one of these, such as TOKEN_FILE or token.go, is about a secret and does not hold one.
_ABOUT_A_SECRET = _words(
    "file files path dir url uri endpoint name names id ids type count limit stdin env fd length len size ttl expiry "
    "expires expiration lifetime timeout at policy required enabled format method mode field header prompt command "
    "helper provider store ref arn version user username usage budget error py go rs js ts rb java txt json yaml yml"
)
# A name that goes on with these, such as DB_PASSWORD_PROD, still holds the secret.
_VARIANTS = _words(
    "prod production dev development staging stage test live local old new current value base key data b64 base64 hex "
    "hash plain plaintext confirm confirmation string admin root"
)
# A name that starts with one of these, such as --no-password, is a switch.
_SWITCHES = _words("no ask with without use show skip has is require allow enable disable prompt print")
# Tokens that a parser or a paged list has, and passes that a compiler makes.
_OTHER_TOKENS = _words("unexpected expected page next continuation eos bos pad unk cancellation")
_OTHER_PASSES = _words("first second single multi render must should will all tests compiler by low high")
_MAX_NAME_LENGTH = 200


class Secrecy(IntEnum):
    """How surely a name holds a secret. The less sure, the more its value must look like one."""

    NONE = 0
    # `key`, whose value must look random.
    UNLIKELY = 1
    # `auth`, `pass`
    POSSIBLE = 2
    # `token_for_ci`
    LIKELY = 3
    # `api_key`, `GITHUB_TOKEN`
    SURE = 4
    # `db_password`, whose value may be short, a number, or several words.
    PASSWORD = 5


def has_keyword(lowered: str) -> bool:
    """True if text in lower case may have a secret-looking name in it."""
    return holds_one_of(lowered, KEYWORDS)


def secrecy_of(name: str, exempt: frozenset[str] = frozenset()) -> Secrecy:
    """Returns how surely this name holds a secret. A name in `exempt` holds none, unless it is attest's own."""
    if name in exempt and not name.startswith(OWN_PREFIX):
        return Secrecy.NONE
    return _secrecy_of(name[-_MAX_NAME_LENGTH:])


@lru_cache(maxsize=4096)
def _secrecy_of(name: str) -> Secrecy:
    if name.startswith(("ATTEST_KEY_", "ATTEST_LOG_KEY")):
        return Secrecy.SURE
    if not _KEYWORD_SET.is_in(name.lower()) or name in ("PWD", "OLDPWD", "KEY"):
        return Secrecy.NONE
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.replace("B64", "").rstrip("_"))]
    if not words or words[-1] in _ABOUT_A_SECRET or _is_a_switch(name, words):
        return Secrecy.NONE
    by_ending = _by_ending(words)
    if by_ending < Secrecy.SURE and f"_{name}".endswith(_VARIABLE_ENDINGS) and _OPEN_KEYS.isdisjoint(words[-2:]):
        return Secrecy.SURE
    return max(by_ending, _by_inner_word(name, words))


def _is_a_switch(name: str, words: list[str]) -> bool:
    return words[0] in _SWITCHES and (name.startswith("-") or len(words) == 2)


def _by_inner_word(name: str, words: list[str]) -> Secrecy:
    """Judges a name that goes on after its secret word."""
    for count in range(len(words) - 1, 0, -1):
        secrecy = _by_ending(words[:count])
        is_variant = _VARIANTS.issuperset(words[count:])
        if secrecy >= Secrecy.SURE and is_variant:
            return secrecy
        if secrecy >= Secrecy.SURE and words[count - 1] not in _SHORT_PASSWORDS:
            return Secrecy.SURE if name.isupper() else Secrecy.LIKELY
    return Secrecy.NONE


def _by_ending(words: list[str]) -> Secrecy:
    last = words[-1]
    before = words[-2] if len(words) > 1 else ""
    if last.endswith(_PASSWORD_ENDINGS) or before + last in _PASSWORD_ENDINGS:
        return Secrecy.PASSWORD
    if last == "token" and before in _OTHER_TOKENS:
        return Secrecy.POSSIBLE
    if last.endswith(_OTHER_ENDINGS):
        return Secrecy.SURE
    if last.endswith("key"):
        return _by_kind_of_key(last.removesuffix("key") or before)
    if last in _SHORT_PASSWORDS or last in ("dbpass", "rootpw", "bindpw"):
        is_alone = last in ("pass", "pw") and not before
        return Secrecy.POSSIBLE if is_alone or before in _OTHER_PASSES else Secrecy.SURE
    return Secrecy.POSSIBLE if last in _DOUBTFUL_WORDS else Secrecy.NONE


def _by_kind_of_key(kind: str) -> Secrecy:
    if kind in _SECRET_KEYS or kind.endswith(("api", "access", "secret", "private")):
        return Secrecy.SURE
    return Secrecy.NONE if kind in _OPEN_KEYS else Secrecy.UNLIKELY
