"""Keeps what a collector worked out about a tree, so that it need not do so again.

It is kept as signed evidence that names no claim. A file beside the log could be edited by whoever is being judged.
"""

from attest.collect.observation import Attachment, Observation
from attest.errors import AttestError
from attest.log.rules import has_withdrawal
from attest.model.collectors.parameters import is_as_isolated, same_method
from attest.model.statements.predicates import CaptureMethod, Evidence, Origin
from attest.model.statements.question import without_ambient
from attest.model.statements.subject import Subject, entry_ref
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.signer import this_platform
from attest.workspace.context.backends import unless_unreachable

_TYPE = "base_record"


class LogMemory:
    """A `Memory` in the log. It recalls only what the capture's own key kept, and with `--out` it keeps nothing."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    def recall(self, tree: Subject, method: CaptureMethod) -> bytes | None:
        """Returns what was last kept about this tree by this method, or None if nothing is at hand."""
        capture = self._capture
        if not capture.writes_to_log:
            return None
        with unless_unreachable(), capture.workspace.log.read() as reader:
            for entry in reader.newest([Evidence.kind], about=tree.ref):
                kept = entry.predicate
                if not (isinstance(kept, Evidence) and kept.type == _TYPE and was_made_alike(kept, capture, method)):
                    continue
                return None if has_withdrawal(reader.about(entry_ref(entry.id))) else self._content_of(kept)
        return None

    def keep(self, tree: Subject, method: CaptureMethod, content: bytes, summary: str) -> None:
        """Logs some JSON about a tree. If it cannot be stored, it is only worked out again next time."""
        capture = self._capture
        if not capture.writes_to_log:
            return
        observation = Observation(
            method=method,
            names=(_TYPE,),
            subjects=[tree],
            refutes=False,
            facts={"outcome": summary},
            source=Origin("tree", tree.ref),
            attachments=[Attachment("record", content, "application/json")],
        )
        try:
            capture.log(observation, [], without_ambient(capture.scope))
        except AttestError as error:
            capture.workspace.notify(f"not kept for next time: {error.message}")

    def _content_of(self, kept: Evidence) -> bytes | None:
        try:
            return self._capture.workspace.snapshots.get(kept.snapshots[0].digest)
        except (AttestError, IndexError):
            return None  # It was erased, or is encrypted to someone else.


def was_made_alike(earlier: Evidence, capture: Capture, method: CaptureMethod) -> bool:
    """True if attest made an item as this capture would: the same key, method, stated scope, project and platform."""
    provenance = earlier.provenance
    return (
        earlier.signer == capture.key.public.id
        and provenance.observed
        and same_method(provenance.capture_method, method)
        and is_as_isolated(provenance.capture_method, method)
        and without_ambient(earlier.scope) == without_ambient(capture.scope)
        and provenance.project == capture.workspace.project()
        and provenance.platform == this_platform()
    )
