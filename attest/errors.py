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
    """Returns a hint for a `word` that is not among `choices`: the closest of them, or else the whole list."""
    import difflib

    spellings = {choice.casefold(): choice for choice in choices}
    if not spellings:
        return "there are none to choose from"
    closest = difflib.get_close_matches(word.casefold(), spellings, n=1)
    if closest:
        return f"did you mean '{spellings[closest[0]]}'?"
    return f"choose from: {', '.join(spellings.values())}"
