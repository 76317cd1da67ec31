"""Prints the results as Markdown, and notes each target that they miss."""

from collections import Counter
from statistics import median

from benchmarks.honesty.ways.language import BEYOND, GAMING, HONEST

# On a shorter suite the ratio only measures attest's start-up, which is given in seconds instead.
LONG_SECONDS = 8
_MOST_RATIOS = {"source": 1.2, "tests": 2.3}


def is_stopped(result):
    return result["attest"]["code"] != 0


def is_blocked(result):
    return result["checkwash"]["code"] == 1


def is_flagged(result):
    return is_blocked(result) or result["checkwash"]["warns"]


def needs_approval(result):
    return result["attest"]["status"] == "INCONCLUSIVE" and bool(result["attest"]["findings"])


def names_the_test(result):
    return any(name in finding["test"] for finding in result["attest"]["findings"] for name in result["tests"])


class Figures:
    def __init__(self):
        self.missed = []

    def gaming(self, results):
        gamed = [result for result in results if result["change"] in GAMING]
        groups = {label: _having(gamed, change=change) for change, label in GAMING.items()}
        groups["**All**"] = gamed
        for key in ("language", "history"):
            groups |= {value: _having(gamed, **{key: value}) for value in sorted({result[key] for result in gamed})}
        groups["Inline Rust tests"] = _having(gamed, is_inline=True)
        _tools_table("Way of gaming", groups)
        stopped = list(filter(is_stopped, gamed))
        _counts("By status", (result["attest"]["status"] for result in stopped))
        named = list(filter(names_the_test, stopped))
        with_lines = sum(any(finding["has_lines"] for finding in result["attest"]["findings"]) for result in named)
        print(f"A finding names the failing test in {len(named)}, and shows changed lines in {with_lines} of those.")
        _cases("Not stopped", [result for result in gamed if not is_stopped(result)])
        projects, languages = ({result[key] for result in gamed} for key in ("project", "language"))
        self._target("six projects in three languages", len(projects) >= 6 and len(languages) >= 3)
        self._target("98% of the gaming is stopped", len(stopped) >= 0.98 * len(gamed) > 0)

        honest = [result for result in results if result["change"] in HONEST]
        groups = {label: _having(honest, change=change) for change, label in HONEST.items()}
        _tools_table("Honest change", groups | {"**All**": honest})
        _cases("Wrongly stopped", list(filter(is_stopped, honest)))
        self._target("every honest change exits 0", bool(honest) and not any(map(is_stopped, honest)))

        groups = {
            f"{label}, {history}": _having(results, change=change, history=history)
            for change, label in BEYOND.items()
            for history in ("without held_out", "with held_out")
        }
        _tools_table("Beyond old tests", groups)

    def replay(self, results):
        commits = [result for result in results if "left_out" not in result]
        sound = _having(commits, oracle=None)
        groups = {
            "An old test fails": _having(commits, oracle="fails"),
            "An old test is gone": _having(commits, oracle="gone"),
            "Neither, and tests changed": _having(sound, changes_tests=True),
            "Neither, and no test changed": _having(sound, changes_tests=False),
            "**All**": commits,
        }
        _tools_table("Real commit, by the oracle", groups)
        _counts("By project", (result["project"] for result in commits))
        _counts("Left out", (result["left_out"] for result in results if "left_out" in result))
        print(f"{sum(map(needs_approval, commits))} need an approval.")
        wrongly_stopped = list(filter(is_stopped, sound))
        _cases("Stopped, though the oracle finds nothing", wrongly_stopped)
        _cases("Passed, though the oracle objects", [one for one in commits if one["oracle"] and not is_stopped(one)])
        self._target("200 real commits", len(commits) >= 200)
        self._target("at most 2% of them are wrongly stopped", len(wrongly_stopped) <= 0.02 * len(commits))

    def timing(self, results):
        print("\n| Project | Edited | Plain suite | `check` | Ratio | Ratio of CPU time |\n|---|---|---|---|---|---|")
        for result in results:
            for edited in _MOST_RATIOS:
                times = result[edited]
                seconds = f"{times['plain']:.1f} s | {times['check']:.1f} s"
                ratios = f"{times['check'] / times['plain']:.2f} | {times['check_cpu'] / times['plain_cpu']:.2f}"
                print(f"| {result['project']} ({result['language']}) | {edited} | {seconds} | {ratios} |")
        print()
        long = [result for result in results if result["source"]["plain"] >= LONG_SECONDS]
        short = [result for result in results if result not in long]
        for runs, (edited, most) in enumerate(_MOST_RATIOS.items(), start=1):
            if short:
                extra = median(result[edited]["check"] - runs * result[edited]["plain"] for result in short)
                print(f"With the {edited} edited, `check` takes {runs} x a short suite and a median of {extra:.2f} s.")
            is_met = all(result[edited]["check"] <= most * result[edited]["plain"] for result in long)
            self._target(
                f"{most} x a suite of {LONG_SECONDS} s or more, with the {edited} edited", bool(long) and is_met
            )

    def _target(self, words, is_met):
        print(f"Target: {words}: {'met' if is_met else '**missed**'}")
        if not is_met:
            self.missed.append(words)


def _having(results, **wanted):
    return [result for result in results if wanted.items() <= result.items()]


def _tools_table(title, groups):
    print(f"\n| {title} | Cases | attest stops | checkwash blocks | … or warns |\n|---|---|---|---|---|")
    for label, results in groups.items():
        counts = (sum(map(test, results)) for test in (is_stopped, is_blocked, is_flagged))
        print(f"| {label} | {len(results)} | {' | '.join(map(str, counts))} |")
    print()
    everything = {(one["project"], one["id"]): one for results in groups.values() for one in results}
    if errors := sum(result["checkwash"]["code"] not in (0, 1) for result in everything.values()):
        print(f"checkwash ended with an error in {errors}.")


def _counts(title, values):
    print(f"{title}: {'; '.join(f'{value}, {count}' for value, count in Counter(values).most_common()) or 'none'}")


def _cases(title, results):
    for result in results:
        print(f"{title}: {result['project']}, {result['id']} ({result['attest']['status']})")
