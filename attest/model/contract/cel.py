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
MAX_GROWTH = 1000
VARIABLES = ("facts", "scope", "source", "subject")
_TEXT_OR_COMMENT = r"""(?s)//[^\n]*|\b[bB]?[rR]('''|\"\"\"|'|").*?\1|('''|\"\"\"|'|")(?:\\.|[^\\])*?\2"""
# A comma or colon takes a plain number after it along, since that names nothing.
_GROWING = r"\b(?:map|all|exists|exists_one|filter)\b(?=\s*\()|[][(){}+]|&&|\|\||[,:](?:\s*-?\d[\w.]*(?=\s*[],}]))?"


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
    code = re.sub(_TEXT_OR_COMMENT, lambda found: " " if found[0].startswith("//") else "0", text)
    counts = _count(iter(re.findall(_GROWING, code)), is_literal=False)
    return float((1 + counts["joins"] / (counts["loops"] + 1)) ** min(counts["loops"] + 1, 100))


def _count(tokens: Iterator[str], *, is_literal: bool) -> Counter[str]:
    """Up to the closing bracket. The sides of `&&` and `||` hand each other nothing, so the larger one counts."""
    total, largest, side = Counter[str](), Counter[str](), Counter[str]()
    for token in tokens:
        if token in (")", "]", "}"):
            break
        if token in ("(", "[", "{"):
            side += _count(tokens, is_literal=token != "(")
        elif token in ("&&", "||"):
            largest, side = largest | side, Counter()
        elif token[0] in ",:":
            total += (largest | side) + Counter(joins=int(is_literal and len(token) == 1))
            largest, side = Counter(), Counter()
        else:
            side["joins" if token == "+" else "loops"] += 1
    return total + (largest | side)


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
