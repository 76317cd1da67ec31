"""Finds the earlier build that made an output which an incremental build has now left as it was."""

from attest.log.rules import has_withdrawal
from attest.model.statements.predicates import CaptureMethod, Evidence
from attest.model.statements.subject import Subject, entry_ref
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.remembered import was_made_alike
from attest.workspace.context.backends import unless_unreachable


def was_built_before(capture: Capture, method: CaptureMethod, tree: Subject, output: Subject) -> bool:
    """Returns True if the log has a good build of this very tree, by this method, that gave this output.

    Only builds under the capture's own key count, so the new item rests on no more trust than it has itself.
    """
    if not capture.writes_to_log:
        return False
    with unless_unreachable(), capture.workspace.log.read() as reader:
        for entry in reader.newest([Evidence.kind], about=tree.ref):
            build = entry.predicate
            if not (
                isinstance(build, Evidence) and _gave(build, tree, output) and was_made_alike(build, capture, method)
            ):
                continue
            if not has_withdrawal(reader.about(entry_ref(entry.id))):
                return True
    return False


def _gave(build: Evidence, tree: Subject, output: Subject) -> bool:
    """True if attest saw the build pass on the unchanged tree, and make these bytes under this name."""
    provenance = build.provenance
    outputs = build.facts.get("outputs")
    return (
        build.polarity == "supports"
        and provenance.built_from == tree.ref
        and not provenance.tree_changed
        and isinstance(outputs, dict)
        and outputs.get(output.name) == output.hex
    )
