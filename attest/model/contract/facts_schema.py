"""A requirement's `schema`: JSON Schema 2020-12, over an item's facts. It never fetches a reference."""

from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from attest.model.contract.cel import ConditionError
from attest.model.vocabulary import MASK

# The standard's own, but for unknown keywords: `requird` would let everything through.
_STRICT = {
    "$id": "urn:attest:strict-schema",
    "$dynamicAnchor": "meta",
    "$ref": "https://json-schema.org/draft/2020-12/schema",
    "unevaluatedProperties": False,
}


def check_schema(schema: Mapping[str, Any]) -> None:
    """Raises ConditionError."""
    checker = Draft202012Validator(_STRICT, format_checker=Draft202012Validator.FORMAT_CHECKER)
    if error := max(checker.iter_errors(schema), key=lambda each: len(each.absolute_path), default=None):
        raise ConditionError(f"at {error.json_path}: {error.message[:200]}")
    if not schema:
        raise ConditionError("it is empty")
    for target in _references(schema):
        if not target.startswith("#"):
            raise ConditionError(f"it refers to {target}, which a receipt would lack")


def violation(schema: Mapping[str, Any], facts: Mapping[str, Any]) -> str | None:
    """Raises ConditionError."""
    try:
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(facts))
    except (Unresolvable, RecursionError) as problem:
        raise ConditionError(f"the schema cannot be applied: {str(problem)[:200]}") from None
    if error is not None and MASK in str(error.instance) and not isinstance(error.instance, dict | list):
        raise ConditionError("it reads a value that was redacted")
    return error and f"facts{error.json_path[1:]} does not fit the schema: {error.message[:200]}"


def _references(value: Any) -> Iterator[str]:
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from [each] if key in ("$ref", "$dynamicRef") and isinstance(each, str) else _references(each)
