"""Observes a file's digest, as it lies on disk. It says nothing of where the file came from."""

from attest.collect.observation import CollectorContext, Observation
from attest.model.collectors.tree import FileMethod
from attest.model.statements.predicates import Origin
from attest.subjects.resolve import file_subject


def collect_file(method: FileMethod, context: CollectorContext) -> Observation:
    """Hashes a file. The evidence is about that file, and also about the subject unless that is another file."""
    path = context.root / method.path
    artifact = file_subject(path, method.path)
    subject = context.subject or context.tree.fingerprint()
    # One file's digest must not pass for another's.
    is_other_file = subject.algorithm == artifact.algorithm and subject.ref != artifact.ref
    if is_other_file:
        context.notify(f"{method.path} is not {subject}, so this item says nothing about that")
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[artifact] if is_other_file else [subject, artifact],
        refutes=False,
        facts={"path": method.path, "sha256": artifact.hex, "size": path.stat().st_size},
        source=Origin("file", method.path, content_digest=artifact.ref),
    )
