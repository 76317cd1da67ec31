"""What read-backs share: credentials, waiting for a rollout, and turning the last answer into an observation."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from attest.collect.command.process import catching_signals, interruption
from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.redact import Redactor
from attest.model.collectors.readbacks import ReadBack, is_credential_header
from attest.model.contract.cel import unmet, variables_of
from attest.model.statements.predicates import CaptureMethod, Origin
from attest.model.statements.subject import SHA256, Subject
from attest.model.times import format_duration, format_instant
from attest.model.vocabulary import MASK

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_NOTICE_EVERY_SECONDS = 15.0


class Answer(Struct, frozen=True):
    """One attempt, not yet redacted. Any problem makes it refute."""

    facts: dict[str, Any]
    problems: list[str]
    source: Origin
    attachments: list[Attachment] = []


def poll(
    method: ReadBack,
    context: CollectorContext,
    redactor: Redactor,
    ask: Callable[[float], Answer],
    usual_timeout: float = 30.0,
) -> Observation:
    """`ask` takes one attempt's time limit. However many attempts there are, they make one item."""
    subject = context.subject or context.tree.fingerprint()
    awaited = [each for each in context.conditions if _can_hold(each, subject)]
    started = time.monotonic()
    deadline, pause, noticed_at = started + (method.wait or 0), _FIRST_PAUSE, float("-inf")
    attempts: list[dict[str, Any]] = []
    received: list[int] = []
    with catching_signals(received):
        while True:
            answer = ask(method.timeout or usual_timeout)
            seen_at, now = datetime.now(UTC), time.monotonic()
            facts = redactor.value(answer.facts) | {"attempts": len(attempts) + 1}
            source = _redacted(answer.source, redactor)
            problems = [redactor.text(each) for each in answer.problems]
            variables = variables_of(facts | {"problems": problems}, context.scope, source, subject)
            if context.expect and not problems:
                problems += filter(None, [unmet(context.expect, variables)])
            lacking = problems or [why for each in awaited if (why := unmet(each, variables))]
            attempts.append({"time": format_instant(seen_at), "unmet": lacking})
            if not lacking or now >= deadline or received:
                break
            if now - noticed_at >= _NOTICE_EVERY_SECONDS:
                noticed_at, left = now, format_duration(timedelta(seconds=round(deadline - now)))
                context.notify(f"attempt {len(attempts)}: {lacking[0]}; trying for {left} more")
            _sleep_until(min(now + pause, deadline), received)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
            if received:
                break
    problems += map(interruption, received[:1])
    record = [Attachment("attempts", json.dumps(attempts, indent=1).encode(), "application/json")]
    return Observation(
        method=_recorded(method, context, redactor),
        names=method.names,
        subjects=[subject],
        refutes=bool(problems),
        facts=facts | {"problems": problems},
        source=source,
        observed_at=seen_at,
        attachments=[*answer.attachments, *(record if len(attempts) > 1 else ())],
    )


def _can_hold(condition: str, subject: Subject) -> bool:
    return subject.algorithm == SHA256 or "subject.sha256" not in condition


def _sleep_until(moment: float, received: list[int]) -> None:
    while not received and (left := moment - time.monotonic()) > 0:
        time.sleep(min(left, 0.05))


def _redacted(source: Origin, redactor: Redactor) -> Origin:
    ref, revision, locator = (each and redactor.text(each) for each in (source.ref, source.revision, source.locator))
    return Origin(source.system, ref, revision, locator, source.content_digest)


def _recorded(method: ReadBack, context: CollectorContext, redactor: Redactor) -> CaptureMethod:
    """The contract's own words go into every receipt anyway, and hiding part of them would spoil the match."""
    captured = method.captured()
    if context.named:
        return captured
    parameters = {
        name: value if name.endswith("_env") else redactor.value(value) for name, value in captured.parameters.items()
    }
    if "headers" in parameters:
        pairs = (each.partition("=") for each in parameters["headers"])
        parameters["headers"] = [f"{name}={MASK if is_credential_header(name) else value}" for name, _, value in pairs]
    return CaptureMethod(captured.name, parameters)
