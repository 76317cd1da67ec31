"""The redactor for this moment: the contract's patterns, the workspace's own, and the environment's secrets."""

import os

from attest.collect.redact import Redactor, secrets_in
from attest.errors import AttestError
from attest.workspace.context.config_files import Text

_last: tuple[object, Redactor] | None = None


def redactor_here(patterns: tuple[str, ...], pattern_file: Text | None) -> Redactor:
    global _last
    # Comparing the bytes under os.environ is fifty times as fast as reading it through.
    environment = getattr(os.environ, "_data", os.environ)
    if (last := _last) is None or last[0] != (patterns, pattern_file, environment):
        key = patterns, pattern_file, dict(environment)
        own = _patterns_in(*pattern_file) if pattern_file else []
        last = _last = key, Redactor([*patterns, *own], secrets_in(os.environ))
    return last[1]


def _patterns_in(text: str, name: str) -> list[str]:
    from attest.model.contract.load import check_pattern

    patterns = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip() and not line.startswith("#"):
            try:
                check_pattern(line.strip())
            except AttestError as error:
                raise AttestError(error.code, f"{name}:{number}: {error.message}", error.hint) from None
            patterns.append(line.strip())
    return patterns
