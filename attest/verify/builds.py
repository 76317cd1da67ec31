"""Builds tie an artifact to the trees that it was built from, in both directions."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from msgspec import structs

from attest.model.collectors.parameters import attempt_key
from attest.model.statements.predicates import Evidence
from attest.model.statements.subject import Subject, short_ref
from attest.verify import scope
from attest.verify.attempts import unanswered_attempts
from attest.verify.context import JudgingContext
from attest.verify.entry_index import EvidenceItem
from attest.verify.integrity import VerifiedEntry


def logged_builds(context: JudgingContext, product: Subject) -> Iterator[tuple[VerifiedEntry, Evidence, str]]:
    """Yields each uncleared build of a product, whoever signed it, with the ref of the tree that it names.

    Another project may have built the same bytes. That says nothing of where this project's came from.
    """
    for entry, evidence in context.index.about(product.ref, Evidence):
        built_from = evidence.provenance.built_from
        if scope.is_other_project(context, evidence.provenance.project):
            continue
        # No issuer has signed a wrapper's `builtFrom`.
        if built_from and not evidence.wraps_attestation and not context.index.why_cleared(entry):
            yield entry, evidence, built_from


def other_tries_to_build(context: JudgingContext, claim_id: str, product: Subject) -> list[EvidenceItem]:
    """Returns the other runs of a product's build commands, on the trees that it was built from.

    A build that fails has no product, so it is only about the tree. Without these, one could build until it passes.
    """
    if product.is_tree or not context.rules.failed_builds:
        return []
    commands_by_tree: dict[str, set[Hashable]] = defaultdict(set)
    for _, build, tree in logged_builds(context, product):
        commands_by_tree[tree].add(attempt_key(build.provenance.capture_method))
    tries = []
    for tree, commands in commands_by_tree.items():
        items = context.index.items(claim_id, tree)
        if context.rules.attempts:
            items += unanswered_attempts(context.index, claim_id, tree)
        for item in items:
            is_same_command = item.is_command and attempt_key(item.evidence.provenance.capture_method) in commands
            if is_same_command and product.ref not in item.entry.refs:
                tries.append(structs.replace(item, is_about_source=True))
    return tries


def why_not_built_from(context: JudgingContext) -> str | None:
    """Says why the subject is not known to come from the tree that the question names, if it names one."""
    wanted = context.question.built_from
    subject = context.question.subject
    if wanted is None or wanted == subject.ref:
        return None
    for entry, build, tree in logged_builds(context, subject):
        if tree == wanted and _is_trusted_build(context, entry, build):
            return None
    return f"no trusted build shows that {subject} was built from {short_ref(wanted)}"


def _is_trusted_build(context: JudgingContext, entry: VerifiedEntry, build: Evidence) -> bool:
    builder = context.index.signer(entry)
    if builder is None or builder.role == "agent" or context.index.why_distrusted(entry):
        return False
    provenance = build.provenance
    is_whole = not provenance.tree_changed and not provenance.cut_down
    return build.polarity == "supports" and provenance.observed and is_whole
