"""Scope as the user states it, and as this machine gives it."""

import os
from collections.abc import Iterable, Mapping
from contextvars import ContextVar

from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.model.statements.question import COMMIT_KEY, ENVIRONMENT_KEY, RUN_KEY, TOOL_VERSION_KEY
from attest.model.statements.subject import Subject
from attest.model.vocabulary import is_name
from attest.subjects.worktree import WorkTree
from attest.version import __version__
from attest.wire.text import valid_unicode

_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "GITLAB_CI", "TF_BUILD", "JENKINS_URL", "TEAMCITY_VERSION")

current_run: ContextVar[str | None] = ContextVar("attest_run", default=None)


def scope_here(scope: Mapping[str, str] | None, run: str | None) -> dict[str, str]:
    """With the run that is open in this program, or that ATTEST_RUN names, unless another is stated."""
    ambient = None if RUN_KEY in (scope or {}) else current_run.get() or os.environ.get("ATTEST_RUN") or None
    return explicit_scope(scope, ambient if run is None else run)


def explicit_scope(scope: Mapping[str, str] | None, run: str | None) -> dict[str, str]:
    stated = dict(scope or {})
    if run is not None and stated.setdefault(RUN_KEY, run) != run:
        raise AttestError("bad-scope", f"--run and --scope {RUN_KEY} disagree", "give one of them")
    for key, value in stated.items():
        if not (isinstance(key, str) and is_name(key)):
            raise AttestError("bad-scope", f"'{key}' cannot be a scope key", "use one word, such as environment")
        if not isinstance(value, str) or not value.strip() or "\0" in value or valid_unicode(value) != value:
            hint = "give it as text; is a shell variable unset?"
            raise AttestError("bad-scope", f"the scope key {key} has no usable value", hint)
    return stated


def ambient_scope(tree: WorkTree) -> dict[str, str]:
    in_ci = any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)
    head = tree.head()
    return {ENVIRONMENT_KEY: "ci" if in_ci else "local", **({COMMIT_KEY: head} if head else {})}


def binding_values(tree: WorkTree, keys: Iterable[str], explicit: Mapping[str, str]) -> dict[str, str]:
    present = {**ambient_scope(tree), TOOL_VERSION_KEY: __version__, **explicit}
    return {key: present[key] for key in keys if key in present}


def refuse_secrets(redactor: Redactor, scope: Mapping[str, str], subject: Subject | None) -> None:
    """These must match exactly, so they cannot be redacted."""
    texts = {f"the scope value of {key}": f"{key}={value}" for key, value in scope.items()}
    for what, text in (texts | ({"the subject": subject.name} if subject else {})).items():
        if redactor.recognises(text):
            raise AttestError(
                "secret-refused", f"{what} looks like a secret", "it would be in every receipt; use an id"
            )
