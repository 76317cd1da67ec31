"""Contracts and trust files, read afresh for every operation. Only the parsing of unchanged text is spared."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from attest.files import read_start, unreadable
from attest.model.trust.file import load_trust
from attest.model.trust.types import Trust
from attest.model.yaml import typed as yamldoc
from attest.subjects.resolve import PathLike, read_text

if TYPE_CHECKING:
    from attest.model.contract.types import Contract

# A file's text, and the name to call it by.
Text = tuple[str, str]


@lru_cache(maxsize=16)
def parse_contract(text: str, name: str) -> "Contract":
    from attest.model.contract.load import load_contract

    return load_contract(text, name)


@lru_cache(maxsize=16)
def parse_trust(files: tuple[Text, ...]) -> Trust:
    """The trust that several files give together."""
    trust = Trust()
    for text, name in files:
        trust = load_trust(text, name, onto=trust)
    return trust


def read_contract(spec: PathLike, cwd: Path) -> "Contract":
    return parse_contract(*read_text(spec, cwd, "contract", yamldoc.MAX_BYTES))


def read_trust(spec: PathLike, cwd: Path) -> Trust:
    return parse_trust((read_text(spec, cwd, "trust file", yamldoc.MAX_BYTES),))


class OwnFile:
    """One that the workspace looks at for every capture."""

    def __init__(self, path: Path, what: str) -> None:
        self._path, self._what = path, what
        self._last: tuple[bytes, Text] | None = None

    def read(self) -> Text | None:
        """None if there is no such file."""
        try:
            if (last := self._last) and read_start(self._path, len(last[0]) + 1) == last[0]:
                return last[1]
            content = read_start(self._path, yamldoc.MAX_BYTES)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise unreadable(self._path, self._what, error) from None
        text = read_text(self._path, self._path.parent, self._what, yamldoc.MAX_BYTES)
        self._last = (content, text) if content == text[0].encode() else None
        return text
