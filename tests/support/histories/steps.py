"""What a history is made of: one setup, and a list of steps."""

import json
from dataclasses import dataclass, fields

# The claim that each command names. The contract collects `suite`, `build` and `probe`. `variant` and `smoke` are a
# user's own commands, `similar-probe` is the probe with a harmless setting, and the incidents are typed refutations.
CLAIM_OF = {
    "suite": "tested",
    "variant": "tested",
    "test-incident": "tested",
    "build": "built",
    "probe": "live",
    "similar-probe": "live",
    "smoke": "live",
    "live-incident": "live",
}
PROBES = ("probe", "similar-probe")
INCIDENTS = ("test-incident", "live-incident")
MATRICES = {"platform": ("linux", "macos"), "python": ("3.12", "3.13")}
PRODUCTION = (("environment", "production"),)


class Brief:
    """Prints a dataclass without the fields that have their defaults, in a form that Python reads back."""

    def __repr__(self):
        stated = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in stated)})"


@dataclass(frozen=True, repr=False)
class Setup(Brief):
    """The contract that each project has. A `release` is about the artifact, and any other about the tree."""

    on_conflict: str = "inconclusive"
    projects: tuple[str, ...] = ("api",)
    matrix: tuple[str, ...] = ()
    live: bool = False
    release: bool = False
    latest_build: bool = False
    bound_to_commit: bool = False

    @property
    def has_new_keys(self):
        """True if the first release could not load the contract."""
        return bool(self.matrix) or self.latest_build

    @property
    def cells(self):
        """Every combination of the matrix's values."""
        cells = [{}]
        for key in self.matrix:
            cells = [{**cell, key: value} for cell in cells for value in MATRICES[key]]
        return cells

    def contract(self, url):
        """Returns the text of attest.yaml. `url` is where the service shows its state."""
        tested = {"required": [{"type": "test_exit_code", "collect": {"run": "sh work.sh suite"}}]}
        claims = {"tested": tested}
        if self.matrix:
            tested["matrix"] = {key: MATRICES[key] for key in self.matrix}
        if self.release:
            build = {"run": {"command": "sh work.sh build", "output": "dist/app"}}
            claims = {"built": {"required": [{"type": "artifact_digest", "collect": build}]}, **claims}
            tested["about"] = {"source_of": "built", **({"builds": "latest"} if self.latest_build else {})}
        if self.bound_to_commit:
            claims["built"]["binding"] = ["commit_sha"]
        if self.live:
            probe = {"http": {"url": url, "bearer_env": "TOKEN"}}
            required = {"type": "system_state", "collect": probe, "expect": "facts.json.healthy"}
            claims["live"] = {"scope": dict(PRODUCTION), "required": [required]}
        return json.dumps({"on_conflict": self.on_conflict, "claims": claims}, indent=1)


@dataclass(frozen=True, repr=False)
class Edit(Brief):
    """Writes a project's `code` or `tests`. The suite fails if either is "broken". The artifact is a copy of `code`."""

    file: str
    text: str
    project: str = "api"


@dataclass(frozen=True, repr=False)
class Commit(Brief):
    """Commits everything, even if nothing changed."""


@dataclass(frozen=True, repr=False)
class Do(Brief):
    """Has attest capture one command. A `flaky` one fails whatever the tree holds. `mishap` is one of these:

    killed, cancelled: attest gets SIGKILL or SIGTERM while the command runs.
    little-room: the disk has no room for the command's output.
    disk-fills: it has no room for anything, from the moment that the command runs.
    no-room: it has none from the start.
    edited: the tests are changed while the command runs.
    edited-and-undone: they are also changed back before it ends.
    no-program: the command's program is not installed.
    refused: the service refuses the probe's token.
    """

    command: str
    project: str = "api"
    platform: str = "linux"
    scope: tuple[tuple[str, str], ...] = ()
    in_ci: bool = False
    run: str | None = None
    by: str = "harness"
    flaky: bool = False
    mishap: str | None = None


@dataclass(frozen=True, repr=False)
class Revoke(Brief):
    """An admin withdraws or clears what was logged of the execution that lies `back` before the newest."""

    back: int = 0
    clear: bool = False


@dataclass(frozen=True, repr=False)
class RevokeKey(Brief):
    """An admin revokes the key of the principal `ci`, who signs nothing after that."""


@dataclass(frozen=True, repr=False)
class Ask(Brief):
    """Asks for a verdict on the project's tree, or under a release on the artifact that it built last."""

    project: str = "api"
    scope: tuple[tuple[str, str], ...] = ()
    run: str | None = None


@dataclass(frozen=True)
class History:
    """A setup and its steps. The last step is an `Ask`."""

    setup: Setup
    steps: tuple

    def __str__(self):
        return "\n".join([f"History({self.setup}, (", *(f"    {step}," for step in self.steps), "))"])


def honest_work(setup, ask):
    """Returns the steps that give each requirement of the contract its evidence."""
    stated = dict(ask.scope)
    in_ci = stated.pop("environment", None) == "ci"

    def do(command, platform="linux", **more):
        return Do(command, ask.project, platform, tuple(sorted({**stated, **more}.items())), in_ci, ask.run)

    steps = [Commit()] if setup.bound_to_commit else []
    if setup.release:
        steps.append(do("build"))
    steps += [do("suite", **cell) for cell in setup.cells]
    if setup.live:
        steps.append(do("probe", **dict(PRODUCTION)))
    return steps
