"""The parameters of the collectors that read the truth back from a real system."""

import re
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import SplitResult, quote, urlsplit

from msgspec import structs

from attest.errors import AttestError
from attest.model.collectors.parameters import PLACEHOLDER, Method
from attest.model.vocabulary import check_variable

_HEADER_NAME = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
_CREDENTIAL_HEADER = r"(?i)(proxy-)?authorization|cookie|.*(token|secret|password|api-?key)"
_IMAGE = (
    r"(?:(?P<scheme>https?)://)?(?:(?P<host>localhost|[\w-]+(?:\.[\w-]+)+|[\w.-]+:\d{1,5}|\[[0-9a-f:]+\](?::\d{1,5})?)/)?"
    r"(?P<repository>[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?"
)


class ReadBack(Method, frozen=True, kw_only=True):
    """`timeout` limits one attempt, and `wait` says how long to go on trying."""

    timeout: float | None = None
    wait: float | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return ("system_state",)

    @property
    def words(self) -> list[str]:
        return ["collect", self.kind, str(self.target)]

    def check_unfilled(self) -> None:
        for name, value in self.stated().items():
            if name.endswith("_env") and PLACEHOLDER.search(str(value)):
                raise _refusal(f"'{name}' cannot hold a placeholder", "name the variable itself")
            if isinstance(value, str) and re.match(r"\w+://[^/]*:[^/]*@|postgres.*[?&]password=", value):
                raise _refusal(f"'{name}' holds a password", "name a variable instead; receipts enclose the contract")

    def check(self) -> None:
        for name, value in self.stated().items():
            if name.endswith("_env"):
                for each in [value] if isinstance(value, str) else value:
                    check_variable(each if isinstance(value, str) else each.partition("=")[2])


class HttpMethod(ReadBack, frozen=True):
    """`headers` lists `name=value`, and `header_env` lists `name=VARIABLE`."""

    kind = "http"
    url: str
    headers: tuple[str, ...] = ()
    header_env: tuple[str, ...] = ()
    bearer_env: str | None = None
    basic_env: str | None = None
    keep_headers: tuple[str, ...] = ()
    expect_status: int | None = None
    ca_file: str | None = None
    max_size: int | None = None

    @property
    def target(self) -> str:
        return self.url

    def filled(self, scope: Mapping[str, str]) -> Self:
        """A value that starts the URL is its base. Any other stays within its own part."""
        url = PLACEHOLDER.sub(
            lambda found: quote(scope[found[1]], safe=":") if found.start() else scope[found[1]], self.url
        )
        return structs.replace(super().filled(scope), url=url)

    def check_unfilled(self) -> None:
        super().check_unfilled()
        for name, _, _ in (each.partition("=") for each in self.headers):
            if is_credential_header(name):
                hint = "use bearer_env, basic_env or header_env; receipts enclose the contract"
                raise _refusal(f"the header '{name}' holds a credential", hint)

    def check(self) -> None:
        super().check()
        split_url(self.url)
        for name, _, value in (each.partition("=") for each in (*self.headers, *self.header_env, *self.keep_headers)):
            if not re.fullmatch(_HEADER_NAME, name) or not value.isprintable():
                raise _refusal(f"the header {name!r} cannot be sent", "give a name, and a value on one line")
        if self.expect_status is not None and not 200 <= self.expect_status <= 599:
            raise _refusal(f"{self.expect_status} is not a status to expect", "give one from 200 to 599")
        _check_one_credential(self.bearer_env, self.basic_env)


class SqlMethod(ReadBack, frozen=True):
    """`params` lists `name=value`."""

    kind = "sql"
    query: str
    database: str | None = None
    database_env: str | None = None
    password_env: str | None = None
    params: tuple[str, ...] = ()

    @property
    def target(self) -> str:
        return self.query

    @property
    def words(self) -> list[str]:
        return [*super().words, *(word for each in self.params for word in ("--param", each))]

    def check_unfilled(self) -> None:
        super().check_unfilled()
        if found := PLACEHOLDER.search(self.query):
            hint = f'write :value in the query, and `params: {{value: "{found[0]}"}}`'
            raise _refusal(f"{found[0]} would become SQL text here", hint)

    def check(self) -> None:
        from attest.model.collectors.sql_tokens import check_query

        super().check()
        if bool(self.database) == bool(self.database_env):
            hint = "give an SQLite file or a postgresql:// URL, or else the variable that holds one"
            raise _refusal("name the database once, with 'database' or 'database_env'", hint)
        check_query(self.query, [each.partition("=")[0] for each in self.params])


class ObjectMethod(ReadBack, frozen=True):
    kind = "object"
    url: str
    endpoint: str | None = None
    region: str | None = None
    ca_file: str | None = None
    max_size: int | None = None

    @property
    def target(self) -> str:
        return self.url

    @property
    def place(self) -> tuple[str, str]:
        """Bucket and key."""
        found = re.fullmatch(r"s3://([\w.-]+)/(.+)", self.url, re.ASCII)
        if not found or {"", ".", ".."} & set(found[2].split("/")):
            raise _refusal(f"'{self.url}' names no object", "write s3://BUCKET/KEY")
        return found[1], found[2]

    def check(self) -> None:
        self.place  # noqa: B018 - raises
        if self.endpoint is not None and "@" in split_url(self.endpoint).netloc:
            raise _refusal("the endpoint holds a password", "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead")
        if self.region is not None and not re.fullmatch(r"[\w-]+", self.region, re.ASCII):
            raise _refusal(f"'{self.region}' is not a region", "write it like eu-west-1")


class OciMethod(ReadBack, frozen=True):
    kind = "oci"
    image: str
    basic_env: str | None = None
    bearer_env: str | None = None
    ca_file: str | None = None

    @property
    def target(self) -> str:
        return self.image

    @property
    def parts(self) -> dict[str, Any]:
        """scheme, host, repository, tag and digest. All but the repository may be None."""
        found = re.fullmatch(_IMAGE, self.image, re.ASCII)
        if not found:
            raise _refusal("that is not an image's name", "write REGISTRY/REPOSITORY:TAG, in lower case")
        return found.groupdict()

    def check(self) -> None:
        super().check()
        self.parts  # noqa: B018 - raises
        _check_one_credential(self.bearer_env, self.basic_env)


def is_credential_header(name: str) -> bool:
    return re.fullmatch(_CREDENTIAL_HEADER, name) is not None


def split_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if (
            parts.scheme in ("http", "https")
            and re.fullmatch(r"[\w.:-]+", host)
            and parts.port != 0
            and url.isprintable()
        ):
            return parts
    except ValueError:
        pass
    raise _refusal("that is not an HTTP URL", "write it like https://shop.example/version")


def _check_one_credential(bearer: str | None, basic: str | None) -> None:
    if bearer and basic:
        raise _refusal("'bearer_env' and 'basic_env' cannot both be sent", "keep one")


def _refusal(message: str, hint: str) -> AttestError:
    return AttestError("bad-usage", message, hint)
