"""Splits a pom.xml into the settings of its tests and the rest."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from attest.collect.baseline.parts.syntax import spliced_part
from attest.collect.baseline.parts.types import ChangedPart

# An element's place, as the tag of each element down to it, with the name of a plugin, execution or profile.
Place = tuple[tuple[str, str], ...]

_NAMED_BY = {"plugin": "artifactId", "profile": "id", "execution": "id"}
_TEST_SETTING = re.compile(
    r".*/properties/(?:skip\w*Tests?|skipITs|skipExec|test|it\.test|groups|excludedGroups|argLine|testFailureIgnore"
    r"|(?:maven\.test|surefire|failsafe|junit\.(?:jupiter|platform))\.(?!.*version).*)"
    r"|.*/plugin maven-(?:surefire|failsafe)-plugin/(?:configuration|executions)"
    r"|.*/plugin maven-compiler-plugin/.*/(?:testExcludes|testIncludes|skip)"
    r"|.*/build/(?:testSourceDirectory|testOutputDirectory|testResources)"
)


def _parse(content: bytes) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_blank_text=True, remove_comments=True, remove_pis=True)
    try:
        return etree.fromstring(content or b"<project/>", parser)
    except etree.XMLSyntaxError as error:
        raise ValueError(str(error)) from None


def _step(element: Any) -> tuple[str, str]:
    tag = etree.QName(element).localname
    name = element.findtext(f"{{*}}{_NAMED_BY[tag]}", "") if tag in _NAMED_BY else ""
    return tag, name.strip()


def _spelled(place: Place) -> str:
    return "".join(f"/{tag} {name}".rstrip() for tag, name in place)


def _test_settings(parent: Any, above: Place = ()) -> Iterator[tuple[Place, Any]]:
    for element in parent.iterchildren(etree.Element):
        place = (*above, _step(element))
        if _TEST_SETTING.fullmatch(_spelled(place)):
            yield place, element
        else:
            yield from _test_settings(element, place)


def _tests_in(content: bytes) -> list[bytes]:
    return sorted(
        f"<!-- {_spelled(place)} -->\n".encode() + etree.tostring(copy.deepcopy(element), pretty_print=True)
        for place, element in _test_settings(_parse(content))
    )


def _element_at(root: Any, place: Place) -> Any:
    """Returns the element at a place, and makes whatever is missing on the way."""
    namespace = etree.QName(root).namespace
    parent = root
    for tag, name in place:
        child = next((child for child in parent.iterchildren(etree.Element) if _step(child) == (tag, name)), None)
        if child is None:
            child = etree.SubElement(parent, etree.QName(namespace, tag))
            if name:
                etree.SubElement(child, etree.QName(namespace, _NAMED_BY[tag])).text = name
        parent = child
    return parent


def _transplant(target: bytes, donor: bytes) -> bytes:
    root = _parse(target)
    for _, element in list(_test_settings(root)):
        element.getparent().remove(element)
    for place, element in list(_test_settings(_parse(donor))):
        _element_at(root, place[:-1]).append(element)
    return bytes(etree.tostring(root, pretty_print=True))


def maven_part(path: str, old: bytes | None, new: bytes | None) -> ChangedPart | None:
    """Returns how the settings of the tests changed, if they did. Raises ValueError if the file is not XML."""
    return spliced_part(path, old, new, _tests_in, _transplant)
