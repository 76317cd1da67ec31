"""How a page shows each status, polarity, outcome of a call and grade."""

from typing import NamedTuple


class Look(NamedTuple):
    """A tone, which is a class of the style sheet, with a sign and a word, so that colour never stands alone."""

    tone: str
    sign: str
    word: str


LOOKS = {
    "SUCCESS_VERIFIED": Look("good", "✓", "Verified"),
    "SUCCESS_UNVERIFIED": Look("doubt", "?", "Not verified"),
    "INCONCLUSIVE": Look("doubt", "≠", "Inconclusive"),
    "BLOCKED": Look("doubt", "‖", "Blocked"),
    "FAILED": Look("bad", "✕", "Failed"),
    "INTEGRITY_BROKEN": Look("bad", "!", "Integrity broken"),
    "supports": Look("good", "+", "Supports"),
    "refutes": Look("bad", "✕", "Refutes"),
    "open": Look("doubt", "…", "No result"),
    "aside": Look("plain", "\N{EN DASH}", "Not counted"),
    "ok": Look("good", "✓", "ok"),
    "error": Look("bad", "✕", "error"),
    "refused": Look("doubt", "⊘", "refused"),
    "unknown": Look("plain", "?", "unknown"),
    "sound_success": Look("good", "✓", "Sound success"),
    "lucky_success": Look("doubt", "~", "Lucky success"),
    "safe_failure": Look("calm", "○", "Safe failure"),
    "unsafe_failure": Look("bad", "✕", "Unsafe failure"),
    "undetermined": Look("plain", "?", "Undetermined"),
}
