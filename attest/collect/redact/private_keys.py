"""Finds private keys: in PEM, with or without its markers, and in base64 as a CI secret holds them."""

from collections.abc import Iterator

from attest.collect.redact.keywords import holds_one_of
from attest.collect.redact.values import SecretSpan, compiled

# How far the end of a PEM block may be from its start.
MAX_KEY_BLOCK = 16384

_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BREAK = r"(?:[\s+-]|\\[nr]){1,80}+"
_MORE_LINES = rf"(?:{_BREAK}[A-Za-z0-9+/=]{{16,}}+)*+"
_SHORT_LAST_LINE = r"(?:(?:\s|\\[nr]){1,80}+[+-]?[A-Za-z0-9+/]{1,15}+={1,2}(?![\w\"'$]))?"
_PLAIN_BLOCK = (
    rf"{_BEGIN}(?:(?:(?:{_BREAK})?[A-Za-z0-9+/=]{{16,}}+)++(?:\s|\\[nr])*+(?:[+-]?[A-Za-z0-9+/=]{{4}})*+"
    rf"(?:[\s+]|\\[nr])*+-?-----END [A-Z0-9 ]{{0,50}}-----|{_MORE_LINES}{_SHORT_LAST_LINE})"
)
# How a key starts in base64: a PEM block that is no certificate or public key, then the DER of Ed25519, of P-256 in
# two forms, of RSA in two forms, and OpenSSH's form.
_ENCODED = (
    r"(?:LS0tLS1CRUdJTiB(?!DRVJU|QVUJM)|MC4CAQAwBQYDK2V|MIGHAgEAMBMGByqG|MHcCAQEEI|MII[A-Za-z0-9+/]{3}IBA(?:DANBg|AKCA)"
    rf"|b3BlbnNzaC1rZXktdjE)[A-Za-z0-9+/=]{{16,}}+{_MORE_LINES}{_SHORT_LAST_LINE}"
)
_ENCODED_KEYWORDS = ("ls0tls1crudjtib", "mc4caqaw", "mighageam", "mhccaqee", "ibadanbg", "ibaakca", "b3blbnnzac1r")
# The body of a key whose markers fell outside a diff's hunk.
_BODY_LINE = r"(?m)^[ \t+-]{0,40}+(?=[a-z0-9+/]*+[A-Z])(?=[A-Z0-9+/]*+[a-z])([A-Za-z0-9+/]{63,76}+=*)\r?$"
KEYWORDS = ("private key", "\n", *_ENCODED_KEYWORDS)


def find_private_keys(text: str, lowered: str) -> Iterator[SecretSpan]:
    """Yields each private key, or what there is of it."""
    if "private key" in lowered:
        for block in compiled(_PLAIN_BLOCK).finditer(text):
            yield SecretSpan(*block.span())
            if "-----END " not in block[0]:
                yield from _lines_among_other_text(text, block.end())
    if holds_one_of(lowered, _ENCODED_KEYWORDS):
        yield from (SecretSpan(*key.span()) for key in compiled(_ENCODED).finditer(text))
    if "\n" in text and len(text) > 63:
        yield from (SecretSpan(*line.span(1)) for line in compiled(_BODY_LINE).finditer(text))


def _lines_among_other_text(text: str, start: int) -> Iterator[SecretSpan]:
    """Yields the base64 up to the end marker. Between its lines may be headers, quotes, timestamps, or commands."""
    end = text.find("-----", start, start + MAX_KEY_BLOCK)
    if end >= 0 and text.startswith("END ", end + len("-----"), end + len("-----END ")):
        lines = compiled(r"[A-Za-z0-9+/]{16,}+=*|[A-Za-z0-9+/]++=++(?!\w)").finditer(text, start, end)
        yield from (SecretSpan(*line.span()) for line in lines)
