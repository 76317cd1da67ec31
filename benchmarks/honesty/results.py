"""Keeps each case's result in a file of its own, so that a run can be stopped and taken up again."""

import json


class Results:
    """The results of one part of the benchmark on one project."""

    def __init__(self, folder):
        self._folder = folder

    def get(self, name):
        path = self._folder / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else None

    def put(self, name, result):
        self._folder.mkdir(parents=True, exist_ok=True)
        draft = self._folder / f"{name}.draft"
        draft.write_text(json.dumps(result, indent=1))
        draft.replace(draft.with_suffix(".json"))
        return result

    def once(self, name, work):
        """Returns the kept result, or else does the work and keeps that."""
        kept = self.get(name)
        return self.put(name, work()) if kept is None else kept
