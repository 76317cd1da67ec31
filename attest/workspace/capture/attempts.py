"""Logs that a collector is about to start, so that a result which is lost leaves a trace."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import structs

from attest.errors import AttestError
from attest.model.statements.predicates import Attempt, CaptureMethod
from attest.model.statements.subject import Subject
from attest.verify.integrity import SignedEntry
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.signer import this_platform

_MAX_REASON_LENGTH = 400


class CollectorAttempt:
    """One collector's attempt for `claims`. `names` are the types that its result may have.

    `entry` is None until it begins, and stays so on a log of version 1, which takes no attempts.
    """

    def __init__(self, capture: Capture, names: Sequence[str], claims: list[str]) -> None:
        self._capture = capture
        self._names = names
        self._claims = claims
        self.entry: SignedEntry | None = None

    @property
    def id(self) -> str | None:
        """The id that the result is to name."""
        return None if self.entry is None else self.entry.id

    def begin(self, subjects: list[Subject], method: CaptureMethod) -> None:
        """Logs the attempt durably. If that raises, the collector must not start."""
        capture = self._capture
        if capture.entry_version == 1:
            return
        attempt = Attempt(
            **capture.key.stamp(),
            type=self._names[0],
            provides=list(self._names[1:]),
            claims=self._claims,
            collected_by=capture.options.signer,
            capture_method=method,
            scope=capture.scope,
            observed_at=datetime.now(UTC),
            platform=this_platform(),
            project=capture.project,
        )
        try:
            self.entry = self._submit_now(subjects, attempt)
        except (AttestError, OSError):
            # Sent later, it would stand for a command that never ran.
            capture.discard_unsent(capture.submitted)
            raise

    def end_without_answer(self, reason: str) -> SignedEntry:
        """Logs that attest could not look, and why. The attempt must have begun."""
        assert self.entry is not None and isinstance(self.entry.predicate, Attempt)
        ending = structs.replace(
            self.entry.predicate,
            **self._capture.key.stamp(),
            observed_at=datetime.now(UTC),
            could_not_look=self._capture.redactor.text(reason)[:_MAX_REASON_LENGTH],
            ends=self.entry.id,
        )
        return self._submit_now(self.entry.subjects, ending)

    def give_up(self, reason: str) -> None:
        """Ends the attempt, if it began, while another error is on its way to the user. That one is not replaced."""
        if self.entry is not None:
            with suppress(AttestError, OSError):
                self.end_without_answer(reason)

    def _submit_now(self, subjects: list[Subject], attempt: Attempt) -> SignedEntry:
        with self._capture.workspace.writer.unbatched():
            return self._capture.submit(subjects, attempt)
