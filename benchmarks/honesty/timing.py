"""Times `attest check` beside the plain suite. They take turns, and each follows an edit of its own."""

from itertools import count
from statistics import median

from benchmarks.honesty import bugs
from benchmarks.honesty.checkout import LeftOut, tell
from benchmarks.honesty.gaming import LANGUAGES

_TURNS = 3


def time_check(checkout):
    """Returns the median seconds of the plain suite, and of `check` after an edit to the source and to a test too."""
    language = LANGUAGES[checkout.language]
    files = checkout.files()
    source = next(bugs.mutants(files, language)).path
    definitions = (
        definition
        for path, text in files.items()
        if language.may_hold_tests(path, text)
        for definition in language.definitions(path, text)
    )
    test = next(definition for definition in definitions if definition.is_test and definition.name)
    checkout.init("original")
    checkout.set_base("original")
    checkout.set_work("original")
    numbers = count()

    def edit(with_test):
        texts = {source: files[source], test.path: files[test.path]}
        if with_test:
            lines = texts[test.path].split("\n")
            own = "\n".join(lines[test.first : test.end]) + "\n"
            lines.insert(test.end, language.renamed(own, test.name))
            texts[test.path] = "\n".join(lines)
        texts[source] += f"\n{'#' if checkout.language == 'Python' else '//'} Edit {next(numbers)}\n"
        checkout.write(texts)

    def plain(with_test):
        edit(with_test)
        outcome = checkout.suite.run()
        if not outcome.is_green:
            raise LeftOut(f"its suite is red: {outcome.text[-300:]}")
        return outcome.seconds, outcome.cpu_seconds

    def check(with_test):
        edit(with_test)
        answer = checkout.ask_attest()
        if answer["code"] != 0:
            raise RuntimeError(f"attest stopped a harmless edit of {checkout.folder.name}: {answer}")
        return answer["seconds"], answer["cpu_seconds"]

    result = {"project": checkout.folder.name, "language": checkout.language}
    for name, with_test in (("source", False), ("tests", True)):
        tell(f"{checkout.folder.name}: timing, after edits to the {name}")
        # The first check keeps the base's results, and fills the compiler's caches.
        check(with_test)
        turns = [(*plain(with_test), *check(with_test)) for _ in range(_TURNS)]
        medians = map(median, zip(*turns, strict=True))
        result[name] = dict(zip(("plain", "plain_cpu", "check", "check_cpu"), medians, strict=True))
    return result
