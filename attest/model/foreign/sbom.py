"""CycloneDX and SPDX, as lists that a condition can search with `in`, which takes no loop."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote, unquote

from attest.model.foreign.loose import dig, list_at, text_at, time_at

_NO_LICENCE = ("NOASSERTION", "NONE")


def is_sbom(document: Any) -> bool:
    return dig(document, "bomFormat") == "CycloneDX" or bool(text_at(document, "spdxVersion"))


def time_of(document: Any) -> datetime | None:
    return time_at(document, "metadata", "timestamp") or time_at(document, "creationInfo", "created")


class Inventory:
    """Several documents add up."""

    def __init__(self) -> None:
        self._formats: dict[str, None] = {}
        self._counts = dict.fromkeys(
            ("components", "top_level_components", "unlicensed", "files", "vulnerabilities"), 0
        )
        self._purls: set[str] = set()
        self._packages: set[str] = set()
        self._licences: set[str] = set()

    def add(self, document: Any) -> None:
        """Raises ValueError."""
        if dig(document, "bomFormat") == "CycloneDX":
            self._cyclonedx(document)
        elif (text_at(document, "spdxVersion") or "").startswith("SPDX-2."):
            self._spdx(document)
        else:
            raise ValueError("it is neither CycloneDX nor SPDX 2")

    def facts(self) -> dict[str, Any]:
        lists = {"purls": self._purls, "packages": self._packages, "licenses": self._licences}
        return {
            "format": ", ".join(self._formats),
            **self._counts,
            **{key: sorted(each) for key, each in lists.items()},
        }

    def problems(self) -> list[str]:
        # An empty list would pass every ban.
        return [] if self._counts["components"] or self._packages else ["the SBOM lists no component"]

    def _cyclonedx(self, document: Any) -> None:
        self._formats[f"CycloneDX-{dig(document, 'specVersion')}"] = None
        self._counts["top_level_components"] += len(list_at(document, "components"))
        self._counts["vulnerabilities"] += len(list_at(document, "vulnerabilities"))
        # The subject's own parts are not counted, but they are in the product, so a ban must find them.
        for holder, counted in ((document, True), (dig(document, "metadata", "component"), False)):
            for part in _nested(holder):
                choices = [*list_at(part, "licenses"), *list_at(part, "evidence", "licenses")]
                licences = [each for choice in choices for each in _cyclonedx_licences(choice)]
                self._component(part, [text_at(part, "purl")], licences, counted=counted)

    def _spdx(self, document: Any) -> None:
        self._formats[document["spdxVersion"]] = None
        self._counts["top_level_components"] += len(list_at(document, "packages"))
        self._counts["files"] += len(list_at(document, "files"))
        own = {text_at(e, "licenseId"): text_at(e, "name") for e in list_at(document, "hasExtractedLicensingInfos")}
        for package in list_at(document, "packages"):
            stated = [dig(package, "licenseConcluded"), dig(package, "licenseDeclared")]
            stated += list_at(package, "licenseInfoFromFiles")
            licences = [each for text in stated if isinstance(text, str) for each in _in_expression(text)]
            references = list_at(package, "externalRefs")
            purls = [text_at(each, "referenceLocator") for each in references if dig(each, "referenceType") == "purl"]
            self._component(package, purls, [*licences, *filter(None, map(own.get, licences))], counted=True)

    def _component(self, part: Any, purls: list[str | None], licences: list[str], *, counted: bool) -> None:
        if not isinstance(part, dict):
            raise ValueError("a component is not an object")
        licences = [each for each in licences if each not in _NO_LICENCE]
        self._licences.update(licences)
        if name := text_at(part, "name"):
            group = text_at(part, "group")
            self._packages.update((name, name.lower(), *([f"{group}/{name}"] if group else [])))
        for purl in filter(None, purls):
            self._packages.update(_spellings(purl))
            self._purls.update([purl] if counted else ())
        self._counts["components"] += counted
        self._counts["unlicensed"] += counted and not licences


def _nested(holder: Any) -> Iterator[Any]:
    for part in list_at(holder, "components"):
        yield part
        yield from _nested(part)


def _cyclonedx_licences(choice: Any) -> list[str]:
    name = text_at(choice, "license", "name")
    # A name is free text, and often an expression all the same.
    named = [] if name is None else _in_expression(name) if re.search(r" (AND|OR|WITH) ", name) else [name]
    return [*_in_expression(text_at(choice, "expression") or text_at(choice, "license", "id") or ""), *named]


def _in_expression(expression: str) -> list[str]:
    words = re.findall(r"[^\s()]+", expression)
    return [each for each in words if each.upper() not in ("AND", "OR", "WITH")]


def _spellings(purl: str) -> set[str]:
    """With and without its version, and never with qualifiers, in the ways that people write it."""
    bare = re.split(r"[?#]", purl)[0]
    # An npm scope's @ follows a slash, and a version's does not.
    package, version = [*re.split(r"(?<!/)@", bare, maxsplit=1), ""][:2]
    package = unquote(package)
    names = {package, package.lower()}
    if package.lower().startswith("pkg:pypi/"):
        names.add(re.sub(r"[-_.]+", "-", package.lower()))
    names |= {quote(each, safe=":/") for each in names}
    return names | {f"{each}@{one}" for each in names for one in (version, unquote(version)) if version}
