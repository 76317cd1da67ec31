"""Which cells of a `matrix` this machine can run, and which cells an item belongs to."""

from collections.abc import Mapping, Sequence

from attest.model.contract.types import Requirement
from attest.model.statements.question import PLATFORM_KEY, platform_matches
from attest.workspace.capture.signer import this_platform

# One value for each key of a matrix. A requirement with no matrix has one cell, which is empty.
Cell = Mapping[str, str]


def cell_scope(cell: Cell) -> dict[str, str]:
    """Returns the values of a cell that evidence must state. Its platform is observed instead."""
    return {key: value for key, value in cell.items() if key != PLATFORM_KEY}


def other_platform(cell: Cell) -> str | None:
    """Returns the platform that a cell needs, if this machine is not one."""
    wanted = cell.get(PLATFORM_KEY)
    return None if wanted is None or platform_matches(wanted, this_platform()) else wanted


def values_to_vouch_for(requirement: Requirement, cell: Cell, stated: Mapping[str, str]) -> dict[str, str]:
    """Returns the values of a cell that attest cannot know to hold here.

    One holds if the user states it, or if the collector makes it so by using it as `${scope.KEY}`.
    """
    used_keys = requirement.collect.scope_keys if requirement.collect else []
    return {key: value for key, value in cell_scope(cell).items() if key not in used_keys and stated.get(key) != value}


def can_run_here(requirement: Requirement, cell: Cell, stated: Mapping[str, str]) -> bool:
    """True if a cell's values hold on this machine, and the user has not asked for another cell."""
    is_asked = all(stated.get(key, value) == value for key, value in cell_scope(cell).items())
    return is_asked and other_platform(cell) is None and not values_to_vouch_for(requirement, cell, stated)


def may_be_in_cell(cell: Cell, scope: Mapping[str, str], platform: str | None) -> bool:
    """True unless an item with this scope and platform contradicts one of the cell's values."""
    if PLATFORM_KEY in cell and platform is not None and not platform_matches(cell[PLATFORM_KEY], platform):
        return False
    return all(scope.get(key, value) == value for key, value in cell_scope(cell).items())


def where_to_run(requirement: Requirement, cell: Cell, stated: Mapping[str, str]) -> str:
    """Returns the words to put before a cell's command, such as "on macos: ", or "" if it can be run as it is."""
    conditions = []
    if other_platform(cell) is not None:
        conditions.append(f"on {cell[PLATFORM_KEY]}")
    unknown = [f"{key}={value}" for key, value in values_to_vouch_for(requirement, cell, stated).items()]
    if unknown:
        conditions.append(f"where {' and '.join(unknown)}")
    return as_preface(conditions)


def as_preface(conditions: Sequence[str]) -> str:
    """Joins the conditions under which to run a command, to stand before it."""
    return f"{', '.join(conditions)}: " if conditions else ""
