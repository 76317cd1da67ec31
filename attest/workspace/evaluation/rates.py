"""Rates with 95% intervals."""

from collections.abc import Sequence
from math import comb, hypot, sqrt

from msgspec import Struct

_Z = 1.959964


class Rate(Struct, frozen=True):
    """`value` is None where there was nothing to count."""

    value: float | None
    low: float
    high: float
    n: int


def rate(hits: int, n: int) -> Rate:
    return _wilson(hits / n, n, n) if n else Rate(None, 0, 1, 0)


def pass_all(trials: Sequence[tuple[int, int]], k: int) -> Rate:
    """pass^k: the chance that k trials of a task all pass, averaged over the tasks with that many. Each of
    `trials` is a task's (passes, runs), and `n` is the number of tasks.

    The estimate varies no more than one from disjoint groups of k would, so those give the interval.
    """
    enough = [(passes, runs) for passes, runs in trials if runs >= k]
    if not enough:
        return Rate(None, 0, 1, 0)
    value = sum(comb(passes, k) / comb(runs, k) for passes, runs in enough) / len(enough)
    return _wilson(value, len(enough) ** 2 / sum(1 / (runs // k) for _, runs in enough), len(enough))


def difference(first: Rate, second: Rate) -> Rate:
    """The second less the first, with Newcombe's interval."""
    if first.value is None or second.value is None:
        return Rate(None, -1, 1, 0)
    gap = second.value - first.value
    below, above = (
        hypot(second.value - second.low, first.high - first.value),
        hypot(second.high - second.value, first.value - first.low),
    )
    return Rate(round(gap, 4), round(gap - below, 4), round(gap + above, 4), first.n + second.n)


def _wilson(value: float, size: float, n: int) -> Rate:
    centre, spread = value + _Z**2 / (2 * size), _Z * sqrt(value * (1 - value) / size + _Z**2 / (4 * size**2))
    low, high = (round(abs(each) / (1 + _Z**2 / size), 4) for each in (centre - spread, centre + spread))
    return Rate(round(value, 4), low, high, n)
