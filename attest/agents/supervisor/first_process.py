"""Starts the agent inside the sandbox. It is run as a script: `first_process.py SIGNALS PROGRAM [ARGUMENT ...]`.

A terminal sends Ctrl-C to bubblewrap too, which would die of it and take the agent along. So bubblewrap is started
ignoring such signals, and this gives the agent the usual response to those in SIGNALS.
"""

import os
import signal
import sys


def main(signals: str, argv: list[str]) -> int:
    """Runs the program, and returns its status as a shell would."""
    # Python ignores these two for itself.
    restored = [signal.SIGPIPE, signal.SIGXFSZ, *map(int, signals.split())]
    try:
        agent = os.posix_spawnp(argv[0], argv, os.environ, setsigdef=restored)
    except OSError as error:
        print(f"attest: cannot start '{argv[0]}': {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
    while True:
        _, status = os.waitpid(agent, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if os.WSTOPSIG(status) == signal.SIGSTOP:
            # An agent that reads Ctrl-Z as a key stops only itself. The supervisor can see only bubblewrap stop.
            os.killpg(0, signal.SIGSTOP)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
