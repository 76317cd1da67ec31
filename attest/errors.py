"""The errors that attest raises on purpose. Each has a stable code, and usually a hint."""

from collections.abc import Iterable


class AttestError(Exception):
    """Bad usage or unreadable input. `code` is stable; the wording of `message` and `hint` is not."""

    exit_code = 2

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message


class IntegrityError(AttestError):
    """Something could be read, but is not what was signed, logged or sealed."""

    exit_code = 6


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint for a name that is not among `choices`."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"did you mean '{by_folded[close[0]]}'?"
    return f"choose from: {', '.join(by_folded.values())}" if by_folded else "there are none to choose from"
