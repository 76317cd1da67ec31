"""A log of a million entries, beside one of a thousand."""

from statistics import median

from project import COMMAND

from attest import Workspace
from benchmarks.measuring import in_turns, tell, timed, watched
from benchmarks.rates import obsigna

SMALL = 1000


def fill(project, size):
    """Ten items on each subject, and a seal and a verdict in every hundred entries."""
    with Workspace.open(project.path) as ws:
        for start in range(0, size, SMALL):
            with ws.batch():
                for n in range(start, start + SMALL - 20):
                    ws.record(type="file_read", subject=f"name:job/{n // 10}", facts={"path": "src/app.py", "n": n})
            for number in range(10):
                ws.verify(subject=f"name:job/{start // 10 + number}")
            if start % 100_000 == 0:
                tell(f"logged {start:,} of {size:,}")
    return project


def measure(bench):
    large, small = fill(bench.project("million"), bench.entries), fill(bench.project("thousand"), SMALL)
    peer, peers_rates = obsigna(bench, "verify", 3000), []
    seconds, megabytes = watched("attest log audit", large.path, lambda: peers_rates.append(peer()))
    work = f"`log audit` of {bench.entries:,} entries"
    bench.rates(work, bench.entries / seconds, median(peers_rates), "obsigna", 3)
    bench.memory(work, megabytes)
    for line in (f"run -- {COMMAND}", "verify", "list"):
        medians = in_turns(bench.turns(21), *(timed(f"attest {line}", project.path) for project in (large, small)))
        bench.times(f"`{line.split()[0]}` at {bench.entries:,} entries", *medians, f"at {SMALL:,}", 1.2)
