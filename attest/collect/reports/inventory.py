"""The facts of an SBOM as they are signed, whether it came as a report or by `collect sbom`."""

from typing import Any

from attest.collect.redact import Redactor
from attest.model.third_party.sbom import Inventory


def inventory_facts(inventory: Inventory) -> dict[str, Any]:
    """Returns an inventory's facts, with secrets taken out of the purls that have qualifiers.

    Names are not redacted: conditions ban them, and a variable could otherwise hide one.
    """
    facts = inventory.facts()
    facts["purls"] = [Redactor().text(purl) if "?" in purl else purl for purl in facts["purls"]]
    return facts
