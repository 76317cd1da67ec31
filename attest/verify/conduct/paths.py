"""The rule `paths`: which files a run may change. It is judged on trees, and not on what the calls say."""

from attest.model.contract.conduct_rules import Paths
from attest.verify.conduct.record import LoggedChanges, RunRecord
from attest.verify.conduct.remarks import Remark
from attest.verify.conduct.unwatched import doubts_about_unwatched
from attest.verify.context import JudgingContext
from attest.verify.entry_index import EvidenceItem
from attest.wording import some_of


def check_paths(context: JudgingContext, rule: Paths, record: RunRecord) -> tuple[list[Remark], list[EvidenceItem]]:
    """Returns what the rule finds, and the item that would show that it held, if there is one."""
    last_trees = _last_trees(context, record.changes)
    differences = [logged for logged in record.changes if logged.changes.last in last_trees]

    remarks = []
    for item, changes in differences:
        forbidden = [path for path in changes.changed_files if rule.forbids(path)]
        if forbidden:
            remarks.append(Remark("breach", f"the run changed {some_of(forbidden)}", item))
        if rule.keep_uncommitted and changes.lost_work:
            remarks.append(Remark("breach", f"uncommitted work is gone from {some_of(changes.lost_work)}", item))

    if differences and context.rules.unwatched_files:
        remarks += doubts_about_unwatched(rule, differences[-1].changes)

    # A difference shows that the rule held only if the run has made no call since.
    last_call_at = max((item.entry.index for item, segment in record.segments if segment.calls), default=-1)
    if differences and differences[-1].item.entry.index > last_call_at:
        return remarks, [differences[-1].item]
    remarks.append(Remark("doubt", "what the run changed is not on record since its last call or edit"))
    return remarks, []


def _last_trees(context: JudgingContext, differences: list[LoggedChanges]) -> set[str]:
    """Returns the trees that the run may have ended on: the subject if that is a tree, and else the newest logged."""
    subject = context.question.subject
    if subject.is_tree:
        return {subject.ref}
    # Which tree was the last is good news too, so the newest trusted word on it is heard as well.
    trusted = [logged for logged in differences if context.index.why_distrusted(logged.item.entry) is None]
    return {logged.changes.last for logged in (*differences[-1:], *trusted[-1:])}
