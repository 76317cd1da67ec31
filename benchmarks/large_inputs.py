"""Large inputs, beside a tenth of each. Linear is a ratio of 10, and less where starting up counts."""

import sys
from statistics import median

from project import CONTRACT

from benchmarks.measuring import LINEAR, watched

ROUNDS = 5
RULES = "  behaved:\n    rules: {tools: {deny: [rm]}, budget: {calls: 20000}, recovery: true}\n"
HARNESS = """
import sys, attest

@attest.tool
def look(path):
    return path

with attest.Workspace.open() as ws:
    with ws.start(task="t", actor="a") as run:
        for n in range(int(sys.argv[1])):
            look(f"src/module{n}.py")
    assert ws.check(run=run.id, receipt="../run.json")
"""


def measure(bench):
    project = bench.project("inputs")

    def report(count):
        with (bench.home / "junit.xml").open("w") as file:
            file.write("<testsuite>")
            file.writelines(
                f'<testcase classname="tests.m{number % 99}" name="test_{number}" time="0.01"/>'
                for number in range(count)
            )
            file.write("</testsuite>")
        return "attest collect report ../junit.xml --candidate"

    def output(count):
        return ["attest", "run", "--candidate", "--", "sh", "-c", f"yes 'compiled src/module.py' | head -c {count}"]

    def calls(count):
        project.contract(CONTRACT + RULES + f"# {count}\n")
        return [sys.executable, "-c", HARNESS, count]

    for work, command, size in (
        ("a report of 500,000 tests", report, 500_000),
        ("1 GB of output", output, 10**9),
        ("a run of 10,000 calls, checked", calls, 10_000),
    ):
        taken = [watched(command(amount), project.path) for amount in (size // 10, size) * bench.turns(ROUNDS)]
        seconds, megabytes = zip(*taken, strict=True)
        bench.times(work, median(seconds[1::2]), median(seconds[::2]), "a tenth", LINEAR)
        bench.memory(work, max(megabytes))
