"""The entry point, and the one place where errors become messages and exit codes."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from attest.cli import fast_path as frequent
from attest.cli import output
from attest.errors import AttestError

USAGE_EXIT = 2
INTERRUPTED_EXIT = 130


def run_cli(arguments: Sequence[str]) -> int:
    own = list(arguments[: arguments.index("--")] if "--" in arguments else arguments)
    try:
        if (plain := frequent.parse(arguments)) is not None:
            status = plain()
        else:
            from attest.cli.registry import invoke

            status = invoke(arguments)
        sys.stdout.flush()
        return status
    except AttestError as error:
        failure = error
    except KeyboardInterrupt:
        output.notice("interrupted")
        return INTERRUPTED_EXIT
    except BrokenPipeError:
        # Nobody read the result, so it must not look like a pass.
        _give_up_on_output()
        return USAGE_EXIT
    except MemoryError:
        failure = AttestError("too-large", "there is not enough memory for this input", "split it, or allow more")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        failure = AttestError("io-error", f"{place}{error.strerror or error}", "check free space and permissions")
    except Exception as error:
        if os.environ.get("ATTEST_DEBUG"):
            raise
        hint = "this is a bug in attest; ATTEST_DEBUG=1 shows where"
        failure = AttestError("internal-error", f"unexpected {type(error).__name__}: {error}", hint)
    try:
        output.error(failure, as_json="--json" in own)
        sys.stdout.flush()
    except OSError:
        _give_up_on_output()
    return failure.exit_code


def _give_up_on_output() -> None:
    """Or the interpreter would try once more as it exits, and print a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> NoReturn:
    # A command is over in moments; collecting the objects that its imports made would only delay it.
    gc.set_threshold(100_000)
    is_frequent = frequent.parse(sys.argv[1:]) is not None
    status = run_cli(sys.argv[1:])
    if is_frequent:
        # All is written and closed by now, and taking the interpreter apart would only add to the wait.
        os._exit(status)
    gc.freeze()
    sys.exit(status)
