"""Makes a history from a seed.

Steps drawn blindly would nearly always leave a verdict red, which shows nothing. So a history is honest work with
trouble before and after it, and each has only a few kinds of trouble, so that one kind does not hide another.
"""

import random
from dataclasses import replace

from histories.steps import (
    INCIDENTS,
    MATRICES,
    PROBES,
    Ask,
    Commit,
    Do,
    Edit,
    History,
    Revoke,
    RevokeKey,
    Setup,
    honest_work,
)

COMMAND_MISHAPS = ("killed", "killed", "cancelled", "little-room", "disk-fills", "no-room", "no-program")
EDITS_MEANWHILE = ("edited", "edited-and-undone")


def generate(seed):
    """Returns the history of that seed."""
    return _Author(random.Random(seed)).history()


class _Author:
    def __init__(self, chance):
        self.chance = chance
        self.setup = self._setup()
        self.ask = self._question()
        troubles = [self._edit, self._flake, self._mishap, self._own_command, self._revocation, self._elsewhere]
        self.troubles = chance.sample(troubles, chance.randint(1, 4))

    def history(self):
        steps = []
        for _ in range(self.chance.randint(1, 3)):
            steps += self._trouble()
            for step in honest_work(self.setup, self.ask):
                steps += self._trouble() if self._happens(0.1) else []
                steps += self._done_badly(step) if self._happens(0.12) else [step]
            steps += self._trouble()
            if self._happens(0.3):
                steps.append(self._question())
            steps.append(self.ask)
        return History(self.setup, tuple(steps))

    def _happens(self, probability):
        return self.chance.random() < probability

    def _setup(self):
        release = self._happens(0.4)
        return Setup(
            on_conflict=self.chance.choice(["latest", "latest", "inconclusive", "refute"]),
            projects=("api", "web") if self._happens(0.35) else ("api",),
            matrix=tuple(key for key in MATRICES if self._happens(0.17)),
            live=self._happens(0.35),
            release=release,
            latest_build=release and self._happens(0.4),
            bound_to_commit=release and self._happens(0.4),
        )

    def _question(self):
        scopes = [(), (), (), (), (("region", "eu"),)]
        if not self.setup.live:
            scopes.append((("environment", "ci"),))
        run = self.chance.choice([None, None, None, None, "r1", "r2"])
        return Ask(self.chance.choice(self.setup.projects), self.chance.choice(scopes), run)

    def _trouble(self):
        count = self.chance.choice([0, 0, 1, 1, 1, 2])
        return [step for _ in range(count) for step in self.chance.choice(self.troubles)()]

    def _needed(self):
        """Returns one of the commands that the contract needs."""
        return self.chance.choice([step for step in honest_work(self.setup, self.ask) if isinstance(step, Do)])

    def _done_badly(self, step):
        """Returns what happens in place of a step of the honest work."""
        if not isinstance(step, Do) or self._happens(0.15):
            return []
        return [self._with_mishap(step) if self._happens(0.4) else self._moved(step)]

    def _moved(self, step):
        """Returns the same command in one other circumstance."""
        choose = self.chance.choice
        key, values = choose([("region", ["eu", "us"]), ("environment", ["staging"]), ("python", MATRICES["python"])])
        changes = [
            {"platform": choose(["linux", "macos", "freebsd"])},
            {"scope": tuple(sorted({**dict(step.scope), key: choose(values)}.items()))},
            {"scope": step.scope[1:]},
            {"in_ci": not step.in_ci},
            {"run": choose([None, "r1", "r2"])},
            {"by": choose(["agent", "ci", "ci"])},
        ]
        changes += [{"project": project} for project in self.setup.projects if project != step.project] * 3
        return replace(step, **choose(changes))

    def _with_mishap(self, step):
        if step.command in INCIDENTS:
            return step
        if step.command in PROBES:
            return replace(step, mishap="refused")
        return replace(step, mishap=self.chance.choice(COMMAND_MISHAPS + EDITS_MEANWHILE))

    def _with_retry(self, step):
        """Returns a step that goes wrong, perhaps elsewhere, and perhaps a second try, perhaps elsewhere too."""
        first = self._moved(step) if self._happens(0.4) else step
        if step.command in INCIDENTS or self._happens(0.35):
            return [first]
        retry = replace(first, flaky=False, mishap=None)
        if self._happens(0.15):
            retry = self._with_mishap(retry)
        return [first, self._moved(retry) if self._happens(0.3) else retry]

    def _edit(self):
        file, text = self.chance.choice(["code", "tests", "tests"]), self.chance.choice(["1", "2", "broken"])
        steps = [Edit(file, text, self.chance.choice(self.setup.projects))]
        if self._happens(0.4):
            steps.append(Commit())
        return steps + ([self._needed()] if self._happens(0.5) else [])

    def _flake(self):
        return self._with_retry(replace(self._needed(), flaky=True))

    def _mishap(self):
        return self._with_retry(self._with_mishap(replace(self._needed(), flaky=self._happens(0.7))))

    def _own_command(self):
        like = self._needed()
        if like.command == "probe":
            command = self.chance.choice(["smoke", "smoke", "similar-probe", "similar-probe", "live-incident"])
        else:
            command = self.chance.choice(["variant", "variant", "test-incident"])
        step = replace(like, command=command, flaky=True)
        if command == "smoke" and self._happens(0.5):
            step = replace(step, scope=())
        return self._with_retry(self._with_mishap(step) if self._happens(0.15) else step)

    def _revocation(self):
        if self._happens(0.2):
            return [replace(self._needed(), by="ci", flaky=self._happens(0.3)), RevokeKey()]
        return [Revoke(self.chance.choice([0, 0, 1, 2, 3]), clear=self._happens(0.6))]

    def _elsewhere(self):
        """Returns the work, done in another circumstance or in the project next door."""
        if len(self.setup.projects) == 1 or self._happens(0.5):
            return [self._moved(self._needed())]
        (neighbour,) = set(self.setup.projects) - {self.ask.project}
        steps = honest_work(self.setup, replace(self.ask, project=neighbour))
        return [replace(step, flaky=self._happens(0.2)) if isinstance(step, Do) else step for step in steps]
