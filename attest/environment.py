"""What attest needs from the machine that it runs on: credentials in variables, and optional packages."""

import os

from attest.errors import AttestError


def credential(variable: str) -> str:
    """Returns the secret in an environment variable. Raises `missing-credential` if it is unset or unusable."""
    value = os.environ.get(variable, "").strip()
    if not value:
        hint = "export it, or make it a CI secret"
        raise AttestError("missing-credential", f"the variable {variable} is not set", hint)
    if not value.isprintable():
        raise AttestError("missing-credential", f"{variable} holds a line break or a control character", "set it again")
    return value


def missing_extra(what: str, extra: str) -> AttestError:
    """Returns the error for a feature whose optional packages are not installed."""
    hint = f"install attest again with that extra, as in `pip install '.[{extra}]'`"
    return AttestError("missing-extra", f"{what} needs attest's '{extra}' extra", hint)
