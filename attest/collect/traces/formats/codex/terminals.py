"""Turns the keys that an agent types into open terminals, perhaps a few at a time, into the lines that it enters."""

import re

from attest.model.statements.trajectory import CUT

# A terminal is its session's number, or else the text of the expression by which a script names it.
Terminal = int | str

_ENTER = "\n\r\x04"
_BACKSPACE = "\x08\x7f"
# Ctrl-C and Ctrl-U.
_DISCARD_LINE = "\x03\x15"
# After any other control key, such as Tab or an arrow, only the program knows what the line holds.
_CONTROL_KEY = r"[\x00-\x09\x0b-\x1f]"


class Terminals:
    """Remembers what has been typed into each terminal, and not entered yet."""

    def __init__(self) -> None:
        self._by_number: dict[Terminal, list[str]] = {}
        self._by_expression: dict[Terminal, list[str]] = {}

    def type_into(self, terminal: Terminal, keys: str) -> str | None:
        """Returns the lines that these keys enter, or None. They end in `CUT` if there may be more to them."""
        if not keys:
            return None
        unentered = self._by_number if isinstance(terminal, int) else self._by_expression
        line = unentered.pop(terminal, [])
        # A lone key, such as the q that leaves a pager, may have been used up before the next line began.
        follows_lone_key = len(line) == 1 and not keys.startswith(tuple(_ENTER))
        entered = []
        for key in keys:
            if key in _ENTER and line[-1:] != ["\\"]:
                entered.append("".join(line))
                line = []
            else:
                _edit(line, key)
        if entered and follows_lone_key:
            entered.append(re.split(f"[{_ENTER}]", keys, maxsplit=1)[0])
        text = "\n".join(filter(None, entered))
        may_lack_start = bool(entered) and self._forget_possible_aliases(terminal)
        if line:
            unentered[terminal] = line
        if may_lack_start or re.search(_CONTROL_KEY, text):
            return text + CUT
        return text or None

    def _forget_possible_aliases(self, terminal: Terminal) -> bool:
        """Drops the text that waits under another name which may mean this terminal. True if there was any."""
        had_text = bool(self._by_expression)
        self._by_expression.clear()
        if isinstance(terminal, str):
            had_text |= bool(self._by_number)
            self._by_number.clear()
        return had_text


def _edit(line: list[str], key: str) -> None:
    if key in _BACKSPACE:
        del line[-1:]
    elif key in _DISCARD_LINE:
        line.clear()
    elif key in _ENTER:
        # It follows a backslash, so the command goes on.
        line.append("\n")
    else:
        line.append(key)
