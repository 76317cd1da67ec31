"""A file of items that holds an attempt with no result, for tests of what a log takes."""

from datetime import UTC, datetime

import msgspec

from attest.keys.keyring import Keyring, default_directory
from attest.model.results.item_file import MEDIA_TYPE, Item, ItemFile
from attest.model.statements.predicates import Attempt, CaptureMethod
from attest.model.statements.subject import NAME, Subject


def write_attempt(project, **scope):
    """Writes ../attempt.json, about the subject `name:job` and signed by `harness`. Returns the attempt's id."""
    key = Keyring(default_directory(), None).current("harness")
    attempt = Attempt(
        **key.stamp(),
        type="result",
        provides=[],
        claims=["ok"],
        collected_by="harness",
        capture_method=CaptureMethod("run", {"argv": ["true"]}),
        scope=scope,
        observed_at=datetime.now(UTC),
    )
    entry = key.sign([Subject.labelled(NAME, "job")], attempt)
    items = ItemFile(MEDIA_TYPE, [Item(entry.envelope, key.public.text)], {})
    project.write("../attempt.json", msgspec.json.encode(items))
    return entry.id
