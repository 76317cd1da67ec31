"""`expect` conditions, in CEL. Anything but a plain true or false is an error, never a pass."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from attest.model.statements.predicates import Origin
from attest.model.statements.subject import NAME, RUN, Subject
from attest.model.vocabulary import MASK

MAX_LENGTH = 4096
# How many times larger than its input a condition may make a value.
MAX_GROWTH = 1000
VARIABLES = ("facts", "scope", "source", "subject")
_TEXT_OR_COMMENT = r"""(?s)//[^\n]*|\b[bB]?[rR]('''|\"\"\"|'|").*?\1|('''|\"\"\"|'|")(?:\\.|[^\\])*?\2"""
# Loops, brackets, `+`, `&&`, `||`, commas and colons. A comma or colon takes a plain number after it along, since
# that names nothing.
_GROWING = r"\b(?:map|all|exists|exists_one|filter)\b(?=\s*\()|[][(){}+]|&&|\|\||[,:](?:\s*-?\d[\w.]*(?=\s*[],}]))?"


class ConditionError(Exception):
    """A condition or a schema is invalid, or cannot be applied to these facts. The message says why."""


def check_condition(text: str) -> None:
    """Raises ConditionError unless `text` is CEL that may give a boolean, at a bounded cost."""
    _compile(text)


def holds(text: str, variables: Mapping[str, Any], *, stable: bool = True) -> bool:
    """Evaluates a condition. Raises ConditionError if it cannot, or if the result rests on a redacted value."""
    expression = _compile(text)
    values = _without_nuls(variables)
    result = _evaluate(expression, values)
    unmasked_values = _without_masks(values)
    if unmasked_values == values:
        return result
    # Two masks are equal, and neither is "failed". So the result must stand without them too.
    with suppress(ConditionError):
        if _evaluate(expression, unmasked_values) == result:
            return result
    raise ConditionError("it reads a value that was redacted")


def variables_of(
    facts: Mapping[str, Any], scope: Mapping[str, str], origin: Origin, subject: Subject
) -> dict[str, Any]:
    """Returns what a condition may read of one item: `facts`, `scope`, `source` and `subject`."""
    subject_fields = dict(subject.digest)
    # A name is the asker's to choose, so conditions see it only where the digest is made from it.
    if subject.algorithm in (NAME, RUN):
        from_name = Subject.labelled(subject.algorithm, subject.name)
        if from_name.ref == subject.ref:
            subject_fields["name"] = from_name.name
    source = {
        "system": origin.system,
        "ref": origin.ref,
        "revision": origin.revision,
        "locator": origin.locator,
        "contentDigest": origin.content_digest,
    }
    return {
        "facts": facts,
        "scope": scope,
        "source": {key: value for key, value in source.items() if value is not None},
        "subject": subject_fields,
    }


def why_unmet(text: str, variables: Mapping[str, Any]) -> str | None:
    """Returns why the condition does not hold, or None if it does."""
    try:
        return None if holds(text, variables) else f"`{text}` is false"
    except ConditionError as error:
        return f"`{text}` cannot be evaluated: {error}"


@lru_cache(maxsize=1)
def _environment() -> Any:
    from cel_expr_python import cel

    return cel.NewEnv(variables=dict.fromkeys(VARIABLES, cel.Type.Map(cel.Type.STRING, cel.Type.DYN)))


@lru_cache(maxsize=256)
def _compile(text: str) -> Any:
    if len(text) > MAX_LENGTH:
        raise ConditionError(f"it is longer than {MAX_LENGTH} characters")
    if "\0" in text:
        raise ConditionError("it holds a NUL character")
    try:
        expression = _environment().compile(text)
    except RuntimeError as error:
        raise ConditionError(_first_line(str(error))) from None
    if _growth(text) > MAX_GROWTH:
        raise ConditionError("it is too costly: its loops could feed each other ever larger values. Split it")
    result_type = expression.return_type().name()
    if result_type not in ("BOOL", "DYN"):
        raise ConditionError(f"it gives {result_type.lower()}, not a bool")
    return expression


def _growth(text: str) -> float:
    """Estimates how many times larger than its input a value could get. The library counts steps, and not their size.

    Only a loop names a value, and only a join (a `+`, or a further item of a literal) can use a name twice. The worst
    case spreads the joins evenly over the loops.
    """
    code = re.sub(_TEXT_OR_COMMENT, _blank_out, text)
    tokens = iter(re.findall(_GROWING, code))
    counts = _count_loops_and_joins(tokens, in_literal=False)
    stages = counts["loops"] + 1
    growth_per_stage = 1 + counts["joins"] / stages
    return float(growth_per_stage ** min(stages, 100))


def _blank_out(text_or_comment: re.Match[str]) -> str:
    return " " if text_or_comment[0].startswith("//") else "0"


def _count_loops_and_joins(tokens: Iterator[str], *, in_literal: bool) -> Counter[str]:
    """Counts them up to the closing bracket, and consumes the tokens that far.

    Items between commas add up. The sides of `&&` and `||` hand each other nothing, so only the larger side counts.
    """
    earlier_items = Counter[str]()
    largest_side = Counter[str]()
    this_side = Counter[str]()
    for token in tokens:
        if token in (")", "]", "}"):
            break
        if token in ("(", "[", "{"):
            this_side += _count_loops_and_joins(tokens, in_literal=token != "(")
        elif token in ("&&", "||"):
            largest_side |= this_side  # Of two Counters, `|` keeps the larger of each count.
            this_side = Counter()
        elif token.startswith((",", ":")):
            earlier_items += largest_side | this_side
            next_is_a_number = len(token) > 1
            if in_literal and not next_is_a_number:
                earlier_items["joins"] += 1
            largest_side = Counter()
            this_side = Counter()
        elif token == "+":
            this_side["joins"] += 1
        else:
            this_side["loops"] += 1
    return earlier_items + (largest_side | this_side)


def _evaluate(expression: Any, variables: Mapping[str, Any]) -> bool:
    try:
        result = expression.eval(data=variables)
        result_type = result.type().name()
        value = result.value()
    except Exception as error:
        raise ConditionError(_first_line(str(error))) from None
    if result_type == "BOOL" and isinstance(value, bool):
        return value
    # The library returns errors as values, and they are truthy.
    if result_type == "ERROR":
        raise ConditionError(_first_line(str(value)))
    raise ConditionError(f"it gives {result_type.lower()}, not a bool")


def _without_nuls(value: Any) -> Any:
    """Returns a copy with each NUL replaced. The library cuts strings there, so "ok<NUL>no" would equal "ok"."""
    if isinstance(value, str):
        return value.replace("\0", "\N{SYMBOL FOR NULL}")
    if isinstance(value, Mapping):
        return {_without_nuls(key): _without_nuls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nuls(item) for item in value]
    return value


def _without_masks(value: Any) -> Any:
    """Returns a copy that lacks every key whose value was redacted."""
    if isinstance(value, dict):
        return {key: _without_masks(item) for key, item in value.items() if not _is_masked(item)}
    if isinstance(value, list):
        return [_without_masks(item) for item in value]
    return value


def _is_masked(value: Any) -> bool:
    if isinstance(value, str):
        return MASK in value
    # A list with a masked string goes whole, since `in` would pass over a gap.
    return isinstance(value, list) and any(map(_is_masked, value))


def _first_line(message: str) -> str:
    """Returns the library's message without its codes and positions."""
    line = message.partition("\n")[0]
    if "Iteration budget" in line:
        return "it loops over 9,999 times; `in` has no such limit"
    return re.sub(r"^[A-Z_]+: (ERROR: <input>:\d+:\d+: )?| \[[A-Z_]+\]$| \(in container ''\)", "", line)[:300]
