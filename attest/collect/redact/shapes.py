"""Finds secrets of well-known shapes: attest's own tokens, passwords in URLs, and the commonest vendors' tokens.

The vendors' patterns here are looser than those of `vendors.py`, so they also find a token that is cut short.
"""

from collections.abc import Iterator
from typing import NamedTuple

from attest.collect.redact.keywords import holds_one_of
from attest.collect.redact.values import SecretSpan, compiled, whole_value


class _SecretShape(NamedTuple):
    """A pattern that secrets of one kind match. Where it has a group named `secret`, only that is hidden.

    The pattern is only worth running on text that, in lower case, holds one of the `keywords`.
    """

    keywords: tuple[str, ...]
    pattern: str


_SHAPES = (
    # attest's own token has 43 random characters, where a name such as attest_entries_total has no capital.
    _SecretShape(("attest_",), r"attest_(?=[a-z0-9_-]{0,42}[A-Z])[A-Za-z0-9_-]{43}(?![\w-])(?:\.[0-9a-f]{2,}+\b)*+"),
    # Tokens with a known prefix: GitHub, GitLab, PyPI, npm, Hugging Face, Slack, AWS, Google, OpenAI, Stripe and age.
    _SecretShape(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9_.-]{20,}"),
    _SecretShape(("github_pat_", "glpat-", "pypi-ag"), r"(?:github_pat_|glpat-|pypi-Ag)[A-Za-z0-9_-]{20,}"),
    _SecretShape(("npm_", "hf_"), r"\b(?:npm|hf)_[A-Za-z0-9]{30,}"),
    _SecretShape(("xox", "xapp-"), r"\b(?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}"),
    _SecretShape(("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<secret>[A-Za-z0-9/]{20,})"),
    _SecretShape(("akia", "asia"), r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    _SecretShape(("aiza", "ya29.", "gocspx-"), r"\b(?:(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}|GOCSPX-[A-Za-z0-9_-]{20,})"),
    _SecretShape(("sk-",), r"\bsk-[A-Za-z0-9_-]{20,}"),
    _SecretShape(("k_live_", "k_test_", "whsec_"), r"\b(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    _SecretShape(("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
    # Those that gitleaks lacks, or knows only by a name: Docker Hub, Atlassian, Sourcegraph, Bedrock, Tailscale,
    # Groq, Telegram and Discord.
    _SecretShape(
        ("dckr_", "atatt3", "sgp_", "bedrock-api-key-", "tskey-", "gsk_"),
        r"\b(?:dckr_[po]at_|ATATT3|sgp_|bedrock-api-key-|tskey-|gsk_)[A-Za-z0-9_=+/-]{24,}",
    ),
    _SecretShape((":aa",), r"(?<!\d)\d{8,10}:AA[A-Za-z0-9_-]{33}"),
    _SecretShape(("/api/webhooks/",), r"/api/webhooks/\d{10,20}/(?P<secret>[A-Za-z0-9_-]{30,})"),
    # A JSON Web Token, as it is and in base64.
    _SecretShape(("eyj",), r"(?<![A-Za-z0-9_-])eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*"),
    _SecretShape(("zxlkagjhy2lpau",), r"ZXlKaGJHY2lPaU[A-Za-z0-9+/_-]{40,}=*"),
    # A password's hash, as crypt and htpasswd write it.
    _SecretShape(("$2", "$6$", "$5$", "$apr1$", "$y$"), r"\$(?:2[aby]|5|6|apr1|y)\$(?P<secret>[\w./$=]{28,})"),
    # In a URL: a token in place of a user, and a signature.
    _SecretShape(("://",), r"://(?P<secret>[A-Za-z0-9_-]{20,256}+)(?::(?:x-oauth-basic)?)?@"),
    _SecretShape(("sig=", "signature="), r"(?i)[?&;](?:x-amz-|x-goog-)?sig(?:nature)?=(?P<secret>[\w%/+=-]{16,})"),
    _SecretShape(("bearer ",), r"(?i)\bbearer +(?P<secret>(?!(?-i:[a-z_]+)\b(?![.~+/=-]))[\w.~+/=-]{16,}|[a-z]{20,})"),
    # A line of a cookie jar.
    _SecretShape(("\ttrue\t", "\tfalse\t"), r"\t(?:TRUE|FALSE)\t\d{1,12}\t[^\t\n]{1,200}+\t(?P<secret>[\w.%+/=:~-]+)"),
)
# In these a password stands between two signs, and may hold any other.
_PASSWORDS = (
    # In a URL, but not in `docker://image:tag@sha256:…`.
    _SecretShape(
        ("://",), r"""://[^\s/:"'<>]{0,256}+:(?!\d+[/?#])(?P<secret>[^\s"'<>]{1,256}?)@(?!sha256:|[^\s@/]{0,256}+@)"""
    ),
    # In the connection strings of Go's MySQL driver and of Oracle, and in a line of .pgpass.
    _SecretShape(("@tcp(", "@unix("), r"""(?<![\w.-])[\w.-]{1,80}+:(?P<secret>[^\s"':]{1,256}?)@(?:tcp|unix)\("""),
    _SecretShape(("jdbc:oracle:",), r"""jdbc:oracle:\w{1,10}:\w{1,80}+/(?P<secret>[^\s"']{1,256})@"""),
    _SecretShape(
        (":543", ":6432:", ":*:"),
        r"""(?<![^\s"'])[\w.*-]{1,200}+:(?:543\d|6432|\*):[\w*-]{1,80}+:[\w*-]{1,80}+:(?P<secret>[^\s"'<>;&|]{1,256}+)""",
    ),
    # In code: `auth=("user", "password")` and `login("user", "password")`.
    _SecretShape(
        ("auth", "login(", "credential("),
        r"""(?:auth ?= ?|Auth|\.login|Credential)\((["'])[^"'\n]{1,200}+\1, ?(["'])(?P<secret>[^"'\n]{1,256}+)\2\)""",
    ),
)
KEYWORDS = tuple(keyword for shape in (*_SHAPES, *_PASSWORDS) for keyword in shape.keywords)


def find_shapes(text: str, lowered: str) -> Iterator[SecretSpan]:
    """Yields each secret of a well-known shape."""
    yield from _matches(_SHAPES, text, lowered)
    yield from filter(None, (whole_value(text, *span) for span in _matches(_PASSWORDS, text, lowered)))


def _matches(shapes: tuple[_SecretShape, ...], text: str, lowered: str) -> Iterator[SecretSpan]:
    for shape in shapes:
        if holds_one_of(lowered, shape.keywords):
            pattern = compiled(shape.pattern)
            group = pattern.groupindex.get("secret", 0)
            yield from (SecretSpan(*match.span(group)) for match in pattern.finditer(text))
