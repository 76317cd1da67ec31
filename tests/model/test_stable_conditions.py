"""A condition or a schema gives one result: map order and redacted values cannot decide it."""

import pytest

from attest.model.contract.cel import ConditionError, check_condition, holds, uses_subject
from attest.model.contract.facts_schema import violation
from attest.model.vocabulary import MASK

LETTERS = {letter: {"z": 1, "y": None} for letter in "hgfedcba"}
IN_ORDER = '["a", "b", "c", "d", "e", "f", "g", "h"]'


def evaluate(condition, facts, **options):
    return holds(condition, {"facts": facts, "scope": {}, "source": {}, "subject": {"sha256": "abc"}}, **options)


@pytest.mark.parametrize(
    "condition",
    [
        f"facts.m.map(k, k) == {IN_ORDER}",
        f"{IN_ORDER} == facts['m'] . filter (k, true)",
        f"facts.m // a comment with ( and .map(\n.map(k, k != ').all(', k) == {IN_ORDER}",
        f"(true ? facts.m : {{}}).map(k, k).filter(k, true) == {IN_ORDER}",
        '"a" in facts.m.map(k, k) && !facts.m.exists(k, k == "z") && facts.m.exists_one(k, k == "c")',
        'facts.m.all(k, facts.m[k].map(range, range) == ["y", "z"])',
        '{"c": 1, "a": 2, "b": [3]}.map(k, k) == ["a", "b", "c"]',
        "{3: 1, 1: 2, 2: 3}.map(k, k) == [1, 2, 3]",
        "[3u, 1u].map(n, n + 1u) == [4u, 2u] && -[2].map(n, n)[0] == -2",
        'facts.map(k, k) == ["m", "many"] && facts.many.all(n, n >= 0)',
        '[1].all(type, [2].all(map, [3].all(cel, {"a": 1}.all(k, true))))',
    ],
)
def test_a_loop_takes_a_maps_keys_in_order_and_a_list_as_it_is(condition):
    assert evaluate(condition, {"m": LETTERS, "many": list(range(9997))})


def test_the_error_in_a_loop_is_that_of_one_key():
    with pytest.raises(ConditionError, match='"a"'):
        evaluate("facts.m.map(k, facts[k]) == []", {"m": LETTERS})


def test_a_contract_cannot_call_what_orders_the_loops():
    with pytest.raises(ConditionError, match="undeclared reference"):
        check_condition("sorted_keys(facts) == []")


@pytest.mark.parametrize(
    ("condition", "facts"),
    [
        ('facts.m.all(k, facts.m[k] != "failed")', {"m": {"a": MASK}}),
        ("facts.m.all(k, facts.m[k] != subject.sha256)", {"m": {"a": MASK}}),
        ('!facts.m.exists(k, facts.m[k].matches("^f.*d$"))', {"m": {"a": MASK}}),
        ('facts.l.all(row, !has(row.state) || row.state != "failed")', {"l": [{"state": MASK}]}),
        ('!({"state": "failed"} in facts.l)', {"l": [{"state": MASK}]}),
        ('facts.m != {"state": "fail\\u0065d"}', {"m": {"state": MASK}}),
        ("facts.m == facts.n", {"m": {"a": MASK}, "n": {"a": MASK}}),
        ("!has(facts.m.error)", {"m": {MASK: 1}}),
        ("!has(facts.error)", {MASK: 1}),
        ('!("npm/evil" in facts.m)', {"m": {f"npm/{MASK}": 1}}),
        ('facts.m.all(k, !k.contains("evil"))', {"m": {MASK: 1}}),
        ("size(facts.m) == 1", {"m": {MASK: 1}}),
    ],
)
def test_what_was_redacted_cannot_decide_a_condition(condition, facts):
    assert evaluate(condition, facts, stable=False)
    with pytest.raises(ConditionError, match="redacted"):
        evaluate(condition, facts)


@pytest.mark.parametrize(
    "condition",
    [
        'facts.m.state == "ok"',
        "!has(facts.m.error)",
        'facts.l.all(row, row.state in ["ok"])',
        'facts.m["state"] != "x"',
    ],
)
def test_a_condition_holds_beside_what_was_redacted(condition):
    assert evaluate(
        condition, {"m": {"state": "ok", "token": MASK, f"key-{MASK}": 1}, "l": [{"state": "ok", "t": MASK}]}
    )


@pytest.mark.parametrize(
    ("schema", "facts"),
    [
        ({"properties": {"a": {"not": {"const": "failed"}}}}, {"a": MASK}),
        ({"properties": {"a": {"minLength": 5}}}, {"a": MASK}),
        ({"properties": {"a": {"not": {"contains": {"contains": {"enum": ["x"]}}}}}}, {"a": [[MASK]]}),
        ({"if": {"properties": {"a": {"const": "x"}}}, "then": False}, {"a": MASK}),
        ({"not": {"required": ["error"]}}, {MASK: 1}),
        ({"properties": {"failed": {"const": 0}}}, {MASK: 1}),
        ({"propertyNames": {"not": {"pattern": "evil"}}}, {MASK: 1}),
        ({"properties": {"a": {"uniqueItems": True}}}, {"a": [MASK, MASK]}),
    ],
)
def test_what_was_redacted_cannot_decide_a_schema(schema, facts):
    violation(schema, facts, stable=False)
    with pytest.raises(ConditionError, match="redacted"):
        violation(schema, facts)


def test_a_schema_is_decided_by_what_was_not_redacted():
    schema = {"required": ["token"], "properties": {"token": {"type": "string"}, "n": {"const": 1}}}
    assert violation(schema, {"token": MASK, "n": 1}) is None
    schema["properties"]["token"] = {"pattern": "^a"}
    assert violation(schema, {"token": MASK, "n": 2}).startswith("facts.n does not fit")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("facts.a == subject.sha256", True),
        ('facts.l.all(a, a != .subject["sha256"])', True),
        ("facts.l.all(subject, subject > 0) && has(subject.name)", True),
        ("facts.l.all(subject, subject > 0)", False),
        ('facts.subject == "subject.sha256" // subject', False),
        ("facts.subjects[0].subject == r'''it's the subject'''", False),
    ],
)
def test_only_the_variable_is_a_use_of_the_subject(condition, expected):
    assert uses_subject(condition) is expected
