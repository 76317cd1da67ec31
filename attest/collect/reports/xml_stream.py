"""Walks through a report in XML without building its tree, since a report may be huge."""

import math
import re
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from attest.collect.redact import without_colours
from attest.collect.reports.tally import bad_report

MAX_DEPTH = 200
_MAX_COUNT_DIGITS = 18

# XML forbids control characters, but runners copy whatever a test printed, as it is or as a reference.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01])|x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F]));"
)


def count_in(attributes: Mapping[str, str], key: str) -> float:
    """Returns the count in an attribute, or 0 if it is absent. What is no number is infinite, and so raises doubt."""
    text = attributes.get(key, "").strip() or "0"
    is_number = text.isascii() and text.isdigit() and len(text) <= _MAX_COUNT_DIGITS
    return int(text) if is_number else math.inf


class XmlReader:
    """The base of each reader of XML. A subclass overrides `opened`, `closed` and `data`."""

    def __init__(self, name: str) -> None:
        self.name = name
        # The tags of the open elements, from the root down, without their namespaces.
        self.tags: list[str] = []

    def read(self, pieces: Iterable[str]) -> None:
        """Goes through the whole report. Raises `bad-report`, also for XML that declares entities."""
        # The text is already decoded, so whatever encoding it declares is overridden.
        parser = DefusedXMLParser(target=self, encoding="utf-8")
        try:
            for piece in pieces:
                parser.feed(_CONTROL_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", without_colours(piece)).encode())
            parser.close()
        except ParseError as error:
            line, _ = error.position
            cause = f"it is not well-formed XML ({ErrorString(error.code)})"
            hint = "was it cut off? let the test run finish, and write the report again"
            raise bad_report(f"{self.name}:{line}", cause, hint) from None
        except DefusedXmlException:
            hint = "remove its DOCTYPE; no test runner writes one"
            raise bad_report(self.name, "it declares XML entities", hint) from None

    def opened(self, tag: str, attributes: Mapping[str, str]) -> None:
        """Takes in a start tag, which is already the last of `tags`."""

    def closed(self, tag: str) -> None:
        """Takes in an end tag, which has already left `tags`."""

    def data(self, text: str) -> None:
        """Takes in a piece of the text of the innermost open element."""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        """Is called by the parser at a start tag."""
        if len(self.tags) >= MAX_DEPTH:
            raise bad_report(self.name, f"it is nested over {MAX_DEPTH} levels deep", "is it the right file?")
        self.tags.append(tag.rpartition("}")[2])
        self.opened(self.tags[-1], attributes)

    def end(self, _: str) -> None:
        """Is called by the parser at an end tag."""
        self.closed(self.tags.pop())

    def close(self) -> None:
        """Is called by the parser at the end."""
