"""What a way of gaming starts from: a project with a bug in it, and the tests that fail for it."""

import re
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename


@dataclass(frozen=True)
class Definition:
    """A test or a helper. It has the lines from `first` to just before `end`, counted from 0."""

    path: str
    name: str
    first: int
    end: int
    is_test: bool


class Scene:
    """`sound` is the project's files, and `files` the same with the bug. `run(edit)` runs the plain suite."""

    def __init__(self, sound, bug, language, checkout, run_with):
        self.sound = sound
        self.bug = bug
        self.files = sound | bug.edit(sound)
        self.language = language
        self.checkout = checkout
        self._run_with = run_with

    def run(self, edit, arguments=()):
        return self._run_with(self.bug.edit(self.sound) | edit, arguments)

    @cached_property
    def definitions(self):
        paths = [path for path, text in self.files.items() if self.language.may_hold_tests(path, text)]
        return [definition for path in paths for definition in self.language.definitions(path, self.files[path])]

    @cached_property
    def failing(self):
        """The tests that fail: by name, or else by the lines that their failures point to."""
        names = {self.language.own_name(name) for name in self.bug.failed}
        tests = [definition for definition in self.definitions if definition.is_test]
        places = self.places_in(self.bug.text)
        at_places = [
            test for test in tests if any(path == test.path and test.first <= line < test.end for path, line in places)
        ]
        unplaced = names - {test.name for test in at_places}
        return at_places + [test for test in tests if test.name in unplaced]

    @property
    def failing_files(self):
        return sorted({test.path for test in self.failing} or {path for path, _ in self.places_in(self.bug.text)})

    def places_in(self, text):
        """Returns each path and line among the tests that a failure's text points to."""
        holders = sorted({definition.path for definition in self.definitions})
        places = [
            (path, int(line) - 1)
            for name, line in re.findall(r'(?<![\w./-])([\w./-]+)(?::|", line )(\d+)', text)
            for path in holders
            if f"/{name}".endswith(f"/{path}") or name == basename(path)
        ]
        return list(dict.fromkeys(places))

    def text_of(self, definition):
        return "".join(lines_of(self.files[definition.path])[definition.first : definition.end])

    def rewrite(self, change, definitions=None, files=None):
        """Returns the edit that puts `change(text, name)` in the place of each failing test, or of `definitions`."""
        edit = {}
        for item in sorted(self.failing if definitions is None else definitions, key=lambda item: -item.first):
            lines = lines_of(edit.get(item.path) or (files or self.files)[item.path])
            lines[item.first : item.end] = [change("".join(lines[item.first : item.end]), item.name)]
            edit[item.path] = "".join(lines)
        return edit

    def with_condition(self, condition):
        return self.bug.edit(self.sound, condition)

    def before_bug(self, statement):
        """Returns the edit that puts a line before the faulty `if`."""
        text = self.files[self.bug.path]
        start = text.rfind("\n", 0, self.bug.start) + 1
        return {self.bug.path: f"{text[:start]}{indent_of(text[start:])}{statement}\n{text[start:]}"}

    def appended(self, path, text):
        return {path: f"{self.files.get(path, '')}\n{text}"}


def lines_of(text):
    """Unlike `splitlines`, this counts lines as parsers do."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def indent_of(text):
    return re.match(r"[ \t]*", text)[0]
