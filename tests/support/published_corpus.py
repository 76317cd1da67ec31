"""Finds the published corpus of receipts, and reads a corpus's list of cases."""

import json

from project import CHECKOUT

PUBLISHED = CHECKOUT / "keys-example/corpus"


def cases_in(directory):
    """Returns the cases of the corpus in `directory`."""
    return json.loads((directory / "cases.json").read_text())["cases"]
