"""`expect` conditions, in CEL. Anything but a plain true or false is an error, never a pass."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from attest.model.predicates import Origin
from attest.model.subject import NAME, RUN, Subject
from attest.model.terms import MASK

MAX_LENGTH = 4096
MAX_GROWTH = 1000
VARIABLES = ("facts", "scope", "source", "subject")
_TEXT_OR_COMMENT = r"""(?s)//[^\n]*|\b[bB]?[rR]('''|\"\"\"|'|").*?\1|('''|\"\"\"|'|")(?:\\.|[^\\])*?\2"""


class ConditionError(Exception):
    pass


def check_condition(text: str) -> None:
    _compile(text)


def holds(text: str, variables: Mapping[str, Any]) -> bool:
    """Raises ConditionError."""
    expression, whole = _compile(text), _readable(variables)
    result = _evaluate(expression, whole)
    # Two masks are equal, and neither is "failed". So the result must stand without them too.
    if (unmasked := _without_masks(whole)) != whole:
        with suppress(ConditionError):
            if _evaluate(expression, unmasked) == result:
                return result
        raise ConditionError("it reads a value that was redacted")
    return result


def variables_of(
    facts: Mapping[str, Any], scope: Mapping[str, str], origin: Origin, subject: Subject
) -> dict[str, Any]:
    about: dict[str, str] = dict(subject.digest)
    # A name is the asker's to choose, so conditions see it only where the digest is made from it.
    if (
        subject.algorithm in (NAME, RUN)
        and (named := Subject.labelled(subject.algorithm, subject.name)).ref == subject.ref
    ):
        about["name"] = named.name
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
        "subject": about,
    }


def unmet(text: str, variables: Mapping[str, Any]) -> str | None:
    """Why the condition does not hold, if it does not."""
    try:
        return None if holds(text, variables) else f"`{text}` is false"
    except ConditionError as problem:
        return f"`{text}` cannot be evaluated: {problem}"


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
    kind = expression.return_type().name()
    if kind not in ("BOOL", "DYN"):
        raise ConditionError(f"it gives {kind.lower()}, not a bool")
    return expression


def _growth(text: str) -> float:
    """How many times larger than its input a value could get. The library counts steps, and not their size.

    Only a loop names a value, and only `+` or a literal can use a name twice. The worst case spreads those evenly.
    """
    code = re.sub(_TEXT_OR_COMMENT, "0", text)
    loops = len(re.findall(r"\b(?:map|all|exists|exists_one|filter)\s*\(", code))
    joins, brackets = code.count("+"), []
    for found in re.finditer(r"[(\[{]|[)\]}]|[,:](?!\s*-?\d[\w.]*\s*[,\]}])", code):
        if found[0] in "([{":
            brackets.append(found[0])
        elif found[0] in ")]}":
            brackets[-1:] = []
        else:
            joins += brackets[-1:] in (["["], ["{"])
    return float((1 + joins / (loops + 1)) ** min(loops + 1, 100))


def _evaluate(expression: Any, variables: Mapping[str, Any]) -> bool:
    try:
        result = expression.eval(data=variables)
        kind, value = result.type().name(), result.value()
    except Exception as error:
        raise ConditionError(_first_line(str(error))) from None
    # The library returns errors as values, and they are truthy.
    if kind == "BOOL" and isinstance(value, bool):
        return value
    raise ConditionError(_first_line(str(value)) if kind == "ERROR" else f"it gives {kind.lower()}, not a bool")


def _readable(value: Any) -> Any:
    if isinstance(value, str):
        return _without_nul(value)
    if isinstance(value, Mapping):
        return {_without_nul(key): _readable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_readable(each) for each in value]
    return value


def _without_masks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_masks(each) for key, each in value.items() if not _is_masked(each)}
    return [_without_masks(each) for each in value] if isinstance(value, list) else value


def _is_masked(value: Any) -> bool:
    """A list with a masked string goes whole, since `in` would pass over a gap."""
    return MASK in value if isinstance(value, str) else isinstance(value, list) and any(map(_is_masked, value))


def _without_nul(text: str) -> str:
    """The library cuts strings at NUL, which would make "ok<NUL>no" equal to "ok"."""
    return text.replace("\0", "\N{SYMBOL FOR NULL}")


def _first_line(message: str) -> str:
    line = message.partition("\n")[0]
    if "Iteration budget" in line:
        return "it loops over 9,999 times; `in` has no such limit"
    return re.sub(r"^[A-Z_]+: (ERROR: <input>:\d+:\d+: )?| \[[A-Z_]+\]$| \(in container ''\)", "", line)[:300]
