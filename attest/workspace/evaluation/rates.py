"""Rates with 95% intervals."""

from collections.abc import Sequence
from math import comb, hypot, sqrt

from msgspec import Struct

# 95% of a normal distribution lies within this many standard deviations of its mean.
_Z = 1.959964
_DIGITS = 4


class Rate(Struct, frozen=True):
    """A share from 0 to 1, or the difference between two.

    Attributes:
        value: The estimate, or None if there was nothing to count.
        low: The lower end of its 95% interval.
        high: The upper end.
        n: How many runs were counted, or for pass^k how many tasks.
    """

    value: float | None
    low: float
    high: float
    n: int


_NOTHING_COUNTED = Rate(None, 0, 1, 0)


def rate(hits: int, total: int) -> Rate:
    """Returns the share of `hits` among `total`, with Wilson's interval."""
    if not total:
        return _NOTHING_COUNTED
    return _with_wilson_interval(hits / total, sample_size=total, counted=total)


def pass_all(trials: Sequence[tuple[int, int]], k: int) -> Rate:
    """Returns pass^k: the chance that k trials of a task all pass, averaged over the tasks with that many.

    Each of `trials` is a task's (passes, runs). The estimate varies no more than one from disjoint groups of k runs
    would, so those groups give the interval.
    """
    tasks = [(passes, runs) for passes, runs in trials if runs >= k]
    if not tasks:
        return _NOTHING_COUNTED
    value = sum(comb(passes, k) / comb(runs, k) for passes, runs in tasks) / len(tasks)
    group_counts = [runs // k for _, runs in tasks]
    effective_size = len(tasks) ** 2 / sum(1 / groups for groups in group_counts)
    return _with_wilson_interval(value, sample_size=effective_size, counted=len(tasks))


def difference(first: Rate, second: Rate) -> Rate:
    """Returns the second rate less the first, with Newcombe's interval."""
    if first.value is None or second.value is None:
        return Rate(None, -1, 1, 0)
    gap = second.value - first.value
    below = hypot(second.value - second.low, first.high - first.value)
    above = hypot(second.high - second.value, first.value - first.low)
    return Rate(round(gap, _DIGITS), round(gap - below, _DIGITS), round(gap + above, _DIGITS), first.n + second.n)


def _with_wilson_interval(value: float, sample_size: float, counted: int) -> Rate:
    centre = value + _Z**2 / (2 * sample_size)
    spread = _Z * sqrt(value * (1 - value) / sample_size + _Z**2 / (4 * sample_size**2))
    scale = 1 + _Z**2 / sample_size
    # Rounding can leave the lower end just under zero, which would print as -0.
    low = abs(centre - spread) / scale
    high = (centre + spread) / scale
    return Rate(round(value, _DIGITS), round(low, _DIGITS), round(high, _DIGITS), counted)
