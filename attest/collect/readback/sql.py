"""One read-only, parameterised query on SQLite or PostgreSQL."""

import math
import re
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import date
from datetime import time as time_of_day
from decimal import Decimal
from pathlib import Path
from typing import Any

from attest.collect import json_facts as jsonfacts
from attest.collect.observation import CollectorContext, Observation
from attest.collect.readback.polling import Answer, poll
from attest.environment import credential, missing_extra
from attest.errors import AttestError
from attest.model.collectors.readbacks import SqlMethod
from attest.model.collectors.sql_tokens import ONLY_READS, numbered, with_strict_names
from attest.model.statements.predicates import Origin
from attest.model.third_party.json_access import MAX_DEPTH
from attest.wire import strictjson

MAX_ROWS = 10_000
_WRITES = "the query is not one that only reads"


class _Unanswered(Exception):
    """The database is down, slow or closed to us."""


class _NoSuchTable(Exception):
    """Or column. Of the contract's query that is news; of one typed by hand, more likely a slip."""


def collect_sql(method: SqlMethod, context: CollectorContext) -> Observation:
    address = method.database or credential(method.database_env or "")
    parameters = dict(each.split("=", 1) for each in method.params)
    database: _Sqlite | _Postgres
    if re.match(r"postgres(ql)?(\+\w+)?://", address):
        database = _Postgres(address, credential(method.password_env) if method.password_env else None)
    elif re.match(r"(?!sqlite:///)[\w+]+://|\w+=", address):
        raise AttestError("bad-usage", "that database is not supported", "give an SQLite file or a postgresql:// URL")
    else:
        database = _Sqlite(context.root, address.removeprefix("sqlite:///"))
    redactor = context.redactor.knowing(database.secrets)

    def ask(timeout: float) -> Answer:
        source, where = Origin(database.system, database.name, locator=method.query), {"database": database.name}
        try:
            rows = database.query(method.query, parameters, timeout)
        except _NoSuchTable as error:
            if not (context.named or method.wait):
                raise _bad_query(str(error)) from None
            return Answer(where, [str(error)], source)
        except RecursionError:
            raise _too_deep() from None
        except _Unanswered as error:
            return Answer(where, [f"no answer from the database: {error}"], source)
        return Answer({"count": len(rows), "rows": rows, **where}, [], source)

    return poll(method, context, redactor, ask)


class _Sqlite:
    system = "sqlite"
    secrets: Sequence[str] = ()

    def __init__(self, root: Path, path: str) -> None:
        self._path = root / path
        self.name = path

    def query(self, query: str, parameters: Mapping[str, str], timeout: float) -> list[dict[str, Any]]:
        deadline = time.monotonic() + timeout
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True, timeout=timeout)) as db:
                db.execute("PRAGMA query_only = ON")
                db.text_factory = lambda data: data.decode(errors="replace")
                db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)

                def rows(values: Mapping[str, object]) -> list[dict[str, Any]]:
                    cursor = db.execute(with_strict_names(query), values)
                    return _rows([each[0] for each in cursor.description or ()], cursor)

                typed = {name: _as_sqlite(value) for name, value in parameters.items()}
                found = rows(typed)
                if typed != parameters and len(rows(parameters)) > len(found):
                    hint = "say which is meant, as in CAST(:id AS TEXT) or CAST(:id AS INTEGER)"
                    raise AttestError(
                        "bad-query", "the answer depends on whether a parameter is text or a number", hint
                    )
                return found
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
            if code == "SQLITE_READONLY":
                raise AttestError("bad-query", _WRITES, ONLY_READS) from None
            if re.match("no such (table|column)", str(error)):
                raise _NoSuchTable(str(error)) from None
            if code in ("SQLITE_ERROR", "SQLITE_TOOBIG"):
                raise _bad_query(str(error)) from None
            raise _Unanswered("timed out" if code == "SQLITE_INTERRUPT" else error) from None


class _Postgres:
    system = "postgresql"

    def __init__(self, url: str, password: str | None) -> None:
        try:
            import psycopg
        except ImportError:
            raise missing_extra("PostgreSQL", "postgres") from None
        try:
            given = psycopg.conninfo.conninfo_to_dict(re.sub(r"^\w+\+\w+", "postgresql", url))
        except psycopg.Error:
            # The library's own message would quote the password.
            hint = "write postgresql://USER@HOST:PORT/NAME, with special characters percent-encoded"
            raise AttestError("bad-usage", "cannot read the database's URL", hint) from None
        if not (given.get("host") and given.get("dbname")):
            raise AttestError("bad-usage", "the URL lacks a host or a database", "write postgresql://USER@HOST/NAME")
        # Spelled out, so that PGHOSTADDR, PGPORT or PGOPTIONS cannot send the query elsewhere.
        self._settings: dict[str, Any] = {"hostaddr": "", "port": "5432", "options": "", **given}
        self._settings |= {"password": password} if password else {}
        self.secrets = [str(self._settings.get("password", ""))]
        self.name = "postgresql://{host}:{port}/{dbname}".format_map(self._settings)

    def query(self, query: str, parameters: Mapping[str, str], timeout: float) -> list[dict[str, Any]]:
        import psycopg

        settings = {**self._settings, "connect_timeout": math.ceil(timeout), "client_encoding": "utf8"}
        try:
            # Closed without a commit, whatever happens.
            with closing(psycopg.connect(**settings)) as db:
                db.read_only = True
                db.execute("SELECT set_config('statement_timeout', %s, true)", [str(math.ceil(timeout * 1000))])
                # A server's cursor takes one statement, which must be a query, and sends rows as they are read.
                with psycopg.RawServerCursor(db, "attest") as cursor:
                    cursor.itersize = MAX_ROWS + 1
                    cursor.execute(numbered(query, list(parameters)), list(parameters.values()))
                    return _rows([each.name for each in cursor.description or ()], cursor)
        except psycopg.Error as error:
            cause, state = str(error).partition("\n")[0], error.sqlstate or ""
            if state == "25006" or (
                state in ("0A000", "42601") and re.search("(?i)data-modif|INTO|UPDATE|DELETE|INSERT", cause)
            ):
                raise AttestError("bad-query", f"{_WRITES}: {cause}", ONLY_READS) from None
            if state in ("42P01", "42703"):
                raise _NoSuchTable(cause) from None
            if isinstance(error, psycopg.OperationalError) or state == "42501":
                raise _Unanswered(cause) from None
            raise _bad_query(cause) from None


def _too_deep() -> AttestError:
    return AttestError("too-large", f"a row is nested over {MAX_DEPTH} levels deep", "select less of it")


def _rows(columns: list[str], found: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    if len(set(columns)) != len(columns):
        raise AttestError("bad-query", "two of the query's columns have one name", "name them apart with AS")
    rows, size = [], 0
    for row in found:
        rows.append(dict(zip(columns, map(_plain, row), strict=True)))
        size += len(encoded := strictjson.encode(rows[-1]))
        try:
            strictjson.check_depth(encoded, MAX_DEPTH)
        except ValueError:
            raise _too_deep() from None
        # Part of the rows would let `all` pass on what it never saw.
        if len(rows) > MAX_ROWS or size > jsonfacts.MAX_BYTES:
            hint = "select fewer rows or columns, or count in the query; nothing was logged"
            raise AttestError("too-large", f"the result is over {MAX_ROWS:,} rows or 1 MiB", hint)
    return rows


def _plain(value: Any) -> Any:
    """A number stays one only where that is exact."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | float | Decimal) and Decimal(value).is_finite():
        if not isinstance(value, float) and value == int(value):
            return int(value) if abs(int(value)) < 2**63 else str(value)
        return float(value) if isinstance(value, float) or Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return value.isoformat() if isinstance(value, date | time_of_day) else str(value)


def _as_sqlite(text: str) -> str | int | float:
    """SQLite holds every number to be below every text, so `count(*) > '1'` would never be true."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and repr(float(text)) == text else text


def _bad_query(cause: str) -> AttestError:
    return AttestError("bad-query", f"the database refuses the query: {cause}", "correct it; nothing was logged")
