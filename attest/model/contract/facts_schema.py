"""A requirement's `schema`: JSON Schema 2020-12, over an item's facts. It never fetches a reference."""

from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from attest.model.contract.cel import ConditionError
from attest.model.vocabulary import MASK

# The standard's meta-schema, but refusing unknown keywords: `requird` would let everything through.
_STRICT_META_SCHEMA = {
    "$id": "urn:attest:strict-schema",
    "$dynamicAnchor": "meta",
    "$ref": "https://json-schema.org/draft/2020-12/schema",
    "unevaluatedProperties": False,
}


def check_schema(schema: Mapping[str, Any]) -> None:
    """Raises ConditionError for a schema that is invalid or empty, or that refers to another document."""
    checker = Draft202012Validator(_STRICT_META_SCHEMA, format_checker=Draft202012Validator.FORMAT_CHECKER)
    deepest_error = max(checker.iter_errors(schema), key=lambda error: len(error.absolute_path), default=None)
    if deepest_error is not None:
        raise ConditionError(f"at {deepest_error.json_path}: {deepest_error.message[:200]}")
    if not schema:
        raise ConditionError("it is empty")
    for target in _references(schema):
        if not target.startswith("#"):
            raise ConditionError(f"it refers to {target}, which a receipt would lack")


def violation(schema: Mapping[str, Any], facts: Mapping[str, Any], *, stable: bool = True) -> str | None:
    """Returns how the facts break the schema, or None if they fit it.

    Raises ConditionError if the schema cannot be applied, or if what breaks it is a value that was redacted.
    """
    try:
        # With an empty registry, no reference is fetched.
        error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(facts))
    except (Unresolvable, RecursionError) as problem:
        raise ConditionError(f"the schema cannot be applied: {str(problem)[:200]}") from None
    if error is None:
        return None
    if MASK in str(error.instance) and not isinstance(error.instance, dict | list):
        raise ConditionError("it reads a value that was redacted")
    return f"facts{error.json_path.removeprefix('$')} does not fit the schema: {error.message[:200]}"


def _references(value: Any) -> Iterator[str]:
    """Yields the target of every `$ref` and `$dynamicRef`, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _references(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("$ref", "$dynamicRef") and isinstance(item, str):
                yield item
            else:
                yield from _references(item)
