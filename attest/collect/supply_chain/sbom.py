"""An SBOM on disk: CycloneDX as JSON or XML, or SPDX 2 as JSON or tag-value."""

import re
from datetime import datetime
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from attest.collect.observation import CollectorContext, Observation
from attest.collect.reports.tally import inventory_facts
from attest.collect.supply_chain.unsigned import collect_document
from attest.model.collectors.parameters import SbomMethod
from attest.model.third_party import sbom
from attest.model.third_party.json_access import plain_json
from attest.wire.text import sniff_encoding

_SPDX_TAGS = {
    "PackageLicenseConcluded": "licenseConcluded",
    "PackageLicenseDeclared": "licenseDeclared",
    "PackageVersion": "versionInfo",
}


def collect_sbom(method: SbomMethod, context: CollectorContext) -> Observation:
    return collect_document(method, context, "SBOM", "CycloneDX and SPDX 2", _read)


def _read(data: bytes) -> tuple[dict[str, Any], list[str], datetime | None]:
    text = data.decode(sniff_encoding(data) or "utf-8").lstrip()
    if text.startswith("<"):
        document = _from_xml(text)
    elif not text.startswith("{") and re.search(r"(?m)^SPDXVersion:", text):
        document = _from_tag_value(text)
    else:
        document = plain_json(data)
    inventory = sbom.Inventory()
    inventory.add(document)
    return inventory_facts(inventory), inventory.problems(), sbom.time_of(document)


def _from_xml(text: str) -> dict[str, Any]:
    """As the JSON that says the same."""

    def component(element: Element) -> dict[str, Any]:
        fields = {key: (element.findtext(f"{{*}}{key}") or "").strip() for key in ("name", "group", "version", "purl")}
        choices = [*element.iterfind("{*}licenses/*"), *element.iterfind("{*}evidence/{*}licenses/*")]
        licences = [
            {
                "expression": (each.text or "").strip(),
                "license": {key: each.findtext(f"{{*}}{key}") for key in ("id", "name")},
            }
            for each in choices
        ]
        return {**fields, "licenses": licences, "components": parts(element)}

    def parts(element: Element) -> list[dict[str, Any]]:
        return list(map(component, element.iterfind("{*}components/{*}component")))

    try:
        root = fromstring(text)
    except ParseError as error:
        raise ValueError(f"it is not well-formed XML: {error}") from None
    version = re.fullmatch(r"\{http://cyclonedx\.org/schema/bom/(.*)\}bom", root.tag)
    own = next(map(component, root.iterfind("{*}metadata/{*}component")), None)
    return {
        "bomFormat": version and "CycloneDX",
        "specVersion": version and version[1],
        "metadata": {"timestamp": root.findtext("{*}metadata/{*}timestamp"), "component": own},
        "components": parts(root),
        "vulnerabilities": root.findall("{*}vulnerabilities/{*}vulnerability"),
    }


def _from_tag_value(text: str) -> dict[str, Any]:
    document: dict[str, Any] = {"packages": [], "files": [], "hasExtractedLicensingInfos": []}
    package: dict[str, Any] = {"externalRefs": [], "licenseInfoFromFiles": []}
    for tag, value in re.findall(r"(?m)^[ \t]*(\w+):[ \t]*(<text>(?s:.*?)</text>|.*?)[ \t\r]*$", text):
        if tag == "SPDXVersion":
            document["spdxVersion"] = value
        elif tag == "Created":
            document["creationInfo"] = {"created": value}
        elif tag == "FileName":
            document["files"].append({"licenseInfoInFiles": []})
        elif tag in ("LicenseConcluded", "LicenseInfoInFile") and document["files"]:
            document["files"][-1]["licenseInfoInFiles"].append(value)
        elif tag == "LicenseID":
            document["hasExtractedLicensingInfos"].append({"licenseId": value})
        elif tag == "LicenseName" and document["hasExtractedLicensingInfos"]:
            document["hasExtractedLicensingInfos"][-1]["name"] = value
        elif tag == "PackageName":
            document["packages"].append(package := {"name": value, "externalRefs": [], "licenseInfoFromFiles": []})
        elif tag == "PackageLicenseInfoFromFiles":
            package["licenseInfoFromFiles"].append(value)
        elif tag == "ExternalRef" and len(words := value.split()) == 3:
            package["externalRefs"].append({"referenceType": words[1], "referenceLocator": words[2]})
        elif tag in _SPDX_TAGS:
            package[_SPDX_TAGS[tag]] = value
    return document
