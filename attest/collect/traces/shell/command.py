"""One command of a shell's, as it is read."""

from msgspec import Struct

from attest.model.statements.trajectory import UNKNOWN

# What the shell puts in place of <(...).
PIPE_NAME = f"/dev/fd/{UNKNOWN}"


class ShellCommand(Struct):
    """A program and its arguments, with the files that its redirections name. `words` is empty for those alone.

    `stdin` is the text of its here-document or here-string, and `assignments` are those that stand before it.
    """

    words: list[str]
    reads: list[str] = []
    writes: list[str] = []
    stdin: str | None = None
    assignments: list[str] = []
    # Whether its arguments are another command, which is listed too.
    is_launcher: bool = False
