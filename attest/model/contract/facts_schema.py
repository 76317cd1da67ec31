"""A requirement's `schema`: JSON Schema 2020-12, over an item's facts. It never fetches a reference."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from attest.model.contract.cel import ConditionError
from attest.model.contract.masks import REDACTED, holds_mask, may_have_been
from attest.model.vocabulary import MASK

# The standard's meta-schema, but refusing unknown keywords: `requird` would let everything through.
_STRICT_META_SCHEMA = {
    "$id": "urn:attest:strict-schema",
    "$dynamicAnchor": "meta",
    "$ref": "https://json-schema.org/draft/2020-12/schema",
    "unevaluatedProperties": False,
}
# The keywords that read a whole value, a string's text, and all of an object's keys.
_READ_WHOLE = ("const", "enum", "uniqueItems")
_READ_TEXT = ("pattern", "minLength", "maxLength")
_READ_ALL_KEYS = (
    "patternProperties",
    "additionalProperties",
    "unevaluatedProperties",
    "minProperties",
    "maxProperties",
)
# The keywords that look for the keys which they name.
_READ_NAMED_KEYS = ("required", "properties", "dependentRequired", "dependentSchemas")
# The keywords that can fail because a schema inside them holds.
_NEGATING = ("not", "if", "oneOf", "contains", "unevaluatedItems", "unevaluatedProperties")


def check_schema(schema: Mapping[str, Any]) -> None:
    """Raises ConditionError for a schema that is invalid or empty, or that refers to another document."""
    checker = Draft202012Validator(_STRICT_META_SCHEMA, format_checker=Draft202012Validator.FORMAT_CHECKER)
    deepest_error = max(checker.iter_errors(schema), key=lambda error: len(error.absolute_path), default=None)
    if deepest_error is not None:
        raise ConditionError(f"at {deepest_error.json_path}: {deepest_error.message[:200]}")
    if not schema:
        raise ConditionError("it is empty")
    for target in _values_under(("$ref", "$dynamicRef"), schema):
        if not target.startswith("#"):
            raise ConditionError(f"it refers to {target}, which a receipt would lack")


def violation(schema: Mapping[str, Any], facts: Mapping[str, Any], *, stable: bool = True) -> str | None:
    """Returns how the facts break the schema, or None if they fit it.

    Raises ConditionError if the schema cannot be applied, or if what breaks it is a value that was redacted. With
    `stable`, the facts do not fit it by such a value either, and every process names the same fault.
    """
    try:
        # With an empty registry, no reference is fetched.
        if stable and holds_mask(facts):
            errors = _MaskedFacts(facts).errors_against(schema)
        else:
            errors = list(Draft202012Validator(schema, registry=Registry()).iter_errors(facts))
    except (Unresolvable, RecursionError) as problem:
        raise ConditionError(f"the schema cannot be applied: {str(problem)[:200]}") from None
    if stable:
        # The library finds some of them by going through a set.
        errors.sort(key=lambda error: (error.json_path, error.message))
    error = best_match(errors)
    if error is None:
        return None
    if MASK in str(error.instance) and not isinstance(error.instance, dict | list):
        raise ConditionError(REDACTED)
    return f"facts{error.json_path.removeprefix('$')} does not fit the schema: {error.message[:200]}"


class _MaskedFacts:
    """Validates facts of which some were redacted. A keyword that reads one of those has no answer."""

    def __init__(self, facts: Mapping[str, Any]) -> None:
        self._facts = facts
        self._unanswered = 0

    def errors_against(self, schema: Mapping[str, Any]) -> list[ValidationError]:
        """Returns the errors that stand whatever was redacted. With none, raises if a keyword had no answer."""
        # Wherever it meets `$schema`, the library goes back to its own keywords.
        schema = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
        if any(_values_under(("$schema",), schema)):
            raise ConditionError(REDACTED)
        keywords = {keyword: partial(self._apply, keyword) for keyword in Draft202012Validator.VALIDATORS}
        validator = validators.extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]
        errors = list(validator(schema, registry=Registry()).iter_errors(self._facts))
        if self._unanswered and not errors:
            raise ConditionError(REDACTED)
        return errors

    def _apply(self, keyword: str, validator: Any, demand: Any, instance: Any, schema: Any) -> list[ValidationError]:
        if _reads_mask(keyword, demand, instance):
            self._unanswered += 1
            # What `properties` finds in the keys that are there still stands.
            if keyword != "properties":
                return []
        unanswered_before = self._unanswered
        errors = list(Draft202012Validator.VALIDATORS[keyword](validator, demand, instance, schema) or ())
        is_in_doubt = keyword in _NEGATING and self._unanswered > unanswered_before
        return [] if is_in_doubt else errors


def _reads_mask(keyword: str, demand: Any, instance: Any) -> bool:
    """True if what a keyword makes of `instance` may depend on something that was redacted."""
    if keyword in _READ_WHOLE:
        return holds_mask(instance)
    if keyword in _READ_TEXT:
        return isinstance(instance, str) and MASK in instance
    if not isinstance(instance, dict):
        return False
    masked_keys = [key for key in instance if MASK in key]
    if keyword in _READ_NAMED_KEYS:
        absent_names = [name for name in demand if name not in instance]
        return any(may_have_been(key, name) for key in masked_keys for name in absent_names)
    return keyword in _READ_ALL_KEYS and bool(masked_keys)


def _values_under(keywords: tuple[str, ...], value: Any) -> Iterator[str]:
    """Yields every string that stands under one of these keywords, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _values_under(keywords, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in keywords and isinstance(item, str):
                yield item
            else:
                yield from _values_under(keywords, item)
