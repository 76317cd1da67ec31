"""Contracts and trust files, read afresh for every operation. Only the parsing of unchanged text is spared."""

from functools import lru_cache
from pathlib import Path

from attest.model import yamldoc
from attest.model.contract import Contract
from attest.model.contract_load import load_contract
from attest.model.trust import Trust
from attest.model.trust_file import load_trust
from attest.subjects.resolve import Spec, read_text

parse_contract = lru_cache(maxsize=16)(load_contract)


@lru_cache(maxsize=16)
def parse_trust(files: tuple[tuple[str, str], ...]) -> Trust:
    """The trust that several files give together, each as (text, name)."""
    trust = Trust()
    for text, name in files:
        trust = load_trust(text, name, onto=trust)
    return trust


def read_contract(spec: Spec, cwd: Path) -> Contract:
    return parse_contract(*read_text(spec, cwd, "contract", yamldoc.MAX_BYTES))


def read_trust(spec: Spec, cwd: Path) -> Trust:
    return parse_trust((read_text(spec, cwd, "trust file", yamldoc.MAX_BYTES),))
