"""Plays the histories of many seeds, and shortens one that goes wrong."""

from dataclasses import dataclass, fields, replace

from histories.driver import Disagreement
from histories.generator import generate
from histories.steps import Do, History


@dataclass
class Fault:
    """A history in which attest and the model differ."""

    seed: int
    history: History
    disagreement: Disagreement

    def __str__(self):
        return f"seed {self.seed}: {self.disagreement}\n{self.history}"


def share_verified(play, seeds):
    """Plays each seed's history, and returns the share that end in exit 0. Fails with the first fault, shortened."""
    verified = 0
    for seed in seeds:
        history = generate(seed)
        try:
            verified += play(history)
        except Disagreement as disagreement:
            raise AssertionError(shrink(play, Fault(seed, history, disagreement))) from None
        except Exception as error:
            error.add_note(f"seed {seed}:\n{history}")
            raise
    return verified / len(seeds)


def faults(play, seeds, *, old_keys_only=False):
    """Yields the fault in each seed's history that has one."""
    for seed in seeds:
        history = generate(seed)
        if old_keys_only and history.setup.has_new_keys:
            continue
        disagreement = _disagreement(play, history)
        if disagreement:
            yield Fault(seed, history, disagreement)


def shrink(play, fault):
    """Returns a fault of the same kind in a history from which no step, and no detail of one, can be left out."""
    for simpler in _simpler_histories(fault.history):
        disagreement = _disagreement(play, simpler)
        if disagreement and disagreement.kind == fault.disagreement.kind:
            return shrink(play, Fault(fault.seed, simpler, disagreement))
    return fault


def _disagreement(play, history):
    try:
        play(history)
    except Disagreement as disagreement:
        return disagreement
    return None


def _simpler_histories(history):
    steps = history.steps
    for length in (8, 3, 1):
        for start in range(0, len(steps) - length, length):
            yield replace(history, steps=steps[:start] + steps[start + length :])
    for place, step in enumerate(steps):
        for field in fields(step)[2:] if isinstance(step, Do) else ():
            if getattr(step, field.name) != field.default:
                plainer = replace(step, **{field.name: field.default})
                yield replace(history, steps=(*steps[:place], plainer, *steps[place + 1 :]))
