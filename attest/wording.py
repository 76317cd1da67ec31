"""Counts and lists as they read in a message."""


def plural(count: int, noun: str, many: str | None = None) -> str:
    """Returns "1 file" or "2 files". `many` is the plural of a noun that does not just take an s."""
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {many or noun + 's'}"


def some_of(names: list[str], limit: int = 5) -> str:
    """Lists the first `limit` names, and counts the rest."""
    listed = ", ".join(names[:limit])
    rest = len(names) - limit
    return f"{listed} and {rest} more" if rest > 0 else listed
