"""Records a picture that is already on disk. It could show anything, so it counts as not observed."""

from datetime import UTC, datetime

from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.errors import AttestError
from attest.files import display_path, read_file
from attest.model.collectors.tree import ScreenshotMethod
from attest.model.statements.predicates import Origin
from attest.model.statements.subject import content_ref

MAX_BYTES = 32 << 20


def media_type_of(data: bytes) -> str | None:
    """Returns a picture's media type, or None for anything but a whole PNG, JPEG or WebP file."""
    if data.startswith(b"\x89PNG\r\n\x1a\n") and b"IEND\xaeB`\x82" in data:
        return "image/png"
    if data.startswith(b"\xff\xd8\xff") and b"\xff\xd9" in data:
        return "image/jpeg"
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        # The header states the size of all that follows its first 8 bytes.
        stated_size = int.from_bytes(data[4:8], "little") + 8
        if len(data) >= stated_size:
            return "image/webp"
    return None


def collect_screenshot(method: ScreenshotMethod, context: CollectorContext) -> Observation:
    """Attaches a picture, dated by its file. Raises `unreadable-file` if it is cut off or of another format."""
    path = context.root / method.path
    picture = read_file(path, "screenshot", MAX_BYTES)
    media_type = media_type_of(picture)
    if media_type is None:
        message = f"{display_path(path)} is not a whole PNG, JPEG or WebP picture"
        raise AttestError("unreadable-file", message, "take the screenshot again")
    digest = content_ref(picture)
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[context.subject or context.tree.fingerprint()],
        refutes=False,
        facts={"path": method.path, "media_type": media_type, "size": len(picture), "screenshots": [digest]},
        source=Origin("file", method.path, content_digest=digest),
        observed=False,
        observed_at=min(datetime.fromtimestamp(path.stat().st_mtime, UTC), datetime.now(UTC)),
        attachments=[Attachment("screenshot", picture, media_type)],
    )
