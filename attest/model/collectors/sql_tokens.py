"""Enough of SQL to give early, clear refusals and to find `:name` parameters. The database enforces the rest."""

import re
from collections.abc import Sequence

from attest.errors import AttestError

ONLY_READS = "write one SELECT; attest reads state back and never changes it"

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
    |(?<!\w)[eE]'(?:[^'\\]|\\.)*'|'[^']*'|"(?:[^"]|"")*"|`[^`]*`|(?P<tag>\$(?:[a-zA-Z_]\w*)?\$).*?(?P=tag)|::
    |(?<![\w\]]):(?P<parameter>[A-Za-z_]\w*)|(?P<word>\w+)|(?P<end>;)""",
    re.VERBOSE | re.DOTALL,
)
_READING = ("select", "with", "values", "table")


def check_query(query: str, parameters: Sequence[str]) -> None:
    tokens = [each for each in _TOKEN.finditer(query) if not each["comment"]]
    if not tokens or tokens[0][0].lower() not in _READING:
        raise AttestError("bad-query", "the query is not one that only reads", ONLY_READS)
    if any(each["end"] for each in tokens[:-1]):
        raise AttestError("bad-query", "the query holds more than one statement", ONLY_READS)
    used = {each["parameter"] for each in tokens if each["parameter"]}
    for name in sorted(used - set(parameters)):
        raise AttestError("bad-query", f"the query's :{name} has no value", f"give it a parameter {name}=VALUE")
    # Left unused, it would not narrow the rows as its author thinks.
    for name in sorted(set(parameters) - used):
        raise AttestError("bad-query", f"the query does not use '{name}'", f"write :{name} in it, without quotes")


def numbered(query: str, parameters: Sequence[str]) -> str:
    """The query with PostgreSQL's `$1`, `$2`, … for `parameters`."""
    return _TOKEN.sub(
        lambda found: f"${parameters.index(found['parameter']) + 1}" if found["parameter"] else found[0], query
    )


def with_strict_names(query: str) -> str:
    """SQLite takes a misspelt "name" for a string, and so finds no row. It never does that to a `name`."""

    def strict(found: re.Match[str]) -> str:
        names = found[0].startswith('"')
        return "`{}`".format(found[0][1:-1].replace('""', '"').replace("`", "``")) if names else found[0]

    return _TOKEN.sub(strict, query)
