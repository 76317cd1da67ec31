"""A file's digest, as it lies on disk. It says nothing of where the file came from."""

from attest.collect.observation import Context, Observation
from attest.model.methods import FileMethod
from attest.model.predicates import Origin
from attest.subjects.resolve import file_subject


def collect_file(method: FileMethod, context: Context) -> Observation:
    path = context.root / method.path
    artifact = file_subject(path, method.path)
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[context.subject or context.tree.fingerprint(), artifact],
        refutes=False,
        facts={"path": method.path, "sha256": artifact.hex, "size": path.stat().st_size},
        source=Origin("file", method.path, content_digest=artifact.ref),
    )
