import contextlib
import shlex
import sqlite3

import pytest
from services import free_ports

ORDERS = "CREATE TABLE orders (id integer, buyer text); INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (2, 'b')"
EXACTLY_ONE = """
claims:
  placed:
    required:
      - type: system_state
        collect:
          sql: {database_env: SHOP_DB, query: "SELECT * FROM orders WHERE id = :id", params: {id: "${scope.order}"}}
        expect: facts.count == 1
"""


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path, monkeypatch):
    """Runs a statement on the database that SHOP_DB names."""
    if request.param == "postgres":
        server = request.getfixturevalue("postgres")
        server.execute(f"DROP TABLE IF EXISTS orders; {ORDERS}")
        monkeypatch.setenv("SHOP_DB", server.url)
        yield server.execute
    else:
        with contextlib.closing(sqlite3.connect(tmp_path / "a #1.db", isolation_level=None)) as db:
            db.executescript(ORDERS)
            monkeypatch.setenv("SHOP_DB", str(tmp_path / "a #1.db"))
            yield lambda statement: db.execute(statement).fetchall()


def sql(query, flags=""):
    return f"collect sql {shlex.quote(query)} --database-env SHOP_DB {flags}"


@pytest.mark.parametrize(("order", "code"), [(1, 0), (2, 1), (3, 1)])
def test_exactly_one_order_has_this_id(project, database, order, code):
    project.contract(EXACTLY_ONE)
    project.attest(f"check --scope order={order}", code)
    assert b"made-up-password" not in project.stored_bytes()


def test_a_typed_query_takes_the_contracts_database(project, database):
    project.contract(EXACTLY_ONE)
    project.attest("collect sql 'SELECT * FROM orders WHERE id = :id' --scope order=1")
    project.attest("verify --scope order=1")


def test_parameters_are_values(project, database):
    query = "SELECT id, ':kept%' AS note FROM orders WHERE buyer = :buyer /* :no */;"
    assert project.json(sql(query, "--param buyer=a"))["facts"]["rows"] == [{"id": 1, "note": ":kept%"}]
    assert project.json(sql(query, "--param \"buyer=' OR ''='\""))["facts"]["count"] == 0
    twice = sql("SELECT id FROM orders GROUP BY id HAVING count(*) > :most", "--param most=1")
    assert project.json(twice)["facts"]["rows"] == [{"id": 2}]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "/* SELECT */ DROP TABLE orders",
        "SELECT 1; DELETE FROM orders",
        "COMMIT; DELETE FROM orders",
        "WITH x AS (SELECT 1) DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT * INTO copy FROM orders",
        "SELECT * FROM orders FOR UPDATE",
        "VACUUM INTO 'copy.db'",
        "PRAGMA user_version = 1",
    ],
)
def test_a_query_that_writes_is_refused(project, database, query):
    project.refused(sql(query), "bad-query")
    assert database("SELECT count(*) FROM orders") == [(3,)]


@pytest.mark.parametrize(
    ("query", "flags", "cause"),
    [
        ("SELECT FORM (", "", "refuses"),
        ("SELECT * FROM ordres", "", "ordres"),
        ('SELECT * FROM orders WHERE "byer" = :b', "--param b=a", "byer"),
        ("SELECT id, id FROM orders", "", "one name"),
        ("SELECT :id", "", "has no value"),
        ("SELECT ':id'", "--param id=1", "does not use"),
    ],
)
def test_a_slip_logs_nothing(project, database, query, flags, cause):
    assert cause in project.refused(sql(query, flags), "bad-query")


def test_a_table_that_the_contract_needs_is_gone(project, database):
    project.contract(EXACTLY_ONE)
    database("DROP TABLE orders")
    project.attest("check --scope order=1", 1)


def test_limits(project, database):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} AS i FROM n"
    project.refused(sql(endless.format("i")), "too-large")
    assert project.json(sql(endless.format("max(i)"), "--timeout 0.3s"))["polarity"] == "refutes"


def test_a_row_that_is_nested_too_deeply(project, postgres):
    query = "SELECT (repeat('[', 70) || repeat(']', 70))::json AS deep"
    assert "64 levels" in project.refused(f'collect sql "{query}" --database {postgres.url}', "too-large")


def test_a_function_that_writes(project, postgres):
    postgres.execute("CREATE SEQUENCE IF NOT EXISTS tickets")
    assert "only reads" in project.refused(
        f"collect sql \"SELECT nextval('tickets')\" --database {postgres.url}", "bad-query"
    )


def test_the_server_takes_one_statement_however_it_is_hidden(project, postgres):
    query = shlex.quote("SELECT 1 /* /* */ ' */ ; COMMIT; CREATE TABLE made (); --'")
    assert "multiple commands" in project.refused(f"collect sql {query} --database {postgres.url}", "bad-query")


def test_postgresql_types_and_passwords(project, postgres, monkeypatch):
    monkeypatch.setenv("WORD", postgres.PASSWORD)
    monkeypatch.setenv("PGOPTIONS", "-c search_path=decoy")
    query = """SELECT 19.99 AS price, 5.0 AS whole, 0.12345678901234567890123 AS fine, 'NaN'::float AS nan,
        '2031-05-17'::date AS day, '{"a": [1]}'::jsonb AS doc, current_setting('search_path') LIKE '%decoy%' AS led"""
    for flags in (f"--database {postgres.address} --password-env WORD", f"--database {postgres.url}"):
        assert project.json(f"collect sql {shlex.quote(query)} {flags}")["facts"]["rows"] == [
            {"price": 19.99, "whole": 5, "fine": "0.12345678901234567890123", "nan": "nan"}
            | {"day": "2031-05-17", "doc": {"a": [1]}, "led": False}
        ]
    assert postgres.PASSWORD.encode() not in project.stored_bytes()


@pytest.mark.parametrize("where", ["absent.db", "app.py", "postgresql://shop@127.0.0.1:{}/shop"])
def test_a_database_that_does_not_answer_refutes(project, where):
    item = project.json(f"collect sql 'SELECT * FROM orders' --database {where.format(*free_ports(1))}")
    assert item["polarity"] == "refutes" and not (project.path / "absent.db").exists()


def test_a_scope_value_is_never_sql_text(project):
    project.contract(EXACTLY_ONE.replace("= :id", "= ${scope.order}"))
    assert "SQL text" in project.refused("contract check", "bad-contract")


def test_counting_rows_of_a_count_is_warned_of(project):
    project.contract(EXACTLY_ONE.replace("SELECT *", "SELECT count(*)"))
    assert "always gives one" in project.json("contract check")["warnings"][0]


def test_sqlite_does_not_miss_a_number_that_is_stored_as_text(project):
    project.write("empty.db", "")
    query = "WITH t(id) AS (VALUES ('1042')) SELECT * FROM t WHERE id = {}"
    line = "collect sql {} --database empty.db --param id=1042"
    assert "CAST" in project.refused(line.format(shlex.quote(query.format(":id"))), "bad-query")
    assert project.json(line.format(shlex.quote(query.format("CAST(:id AS TEXT)"))))["facts"]["count"] == 1
