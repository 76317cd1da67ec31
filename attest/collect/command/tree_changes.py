"""Tells whether a command really ran on the tree that was fingerprinted: on all of it, and unchanged to the end."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from attest.collect import globs
from attest.collect.command.workdir import WorkDir
from attest.collect.observation import CollectorContext, announce_excluded
from attest.errors import AttestError
from attest.model.collectors.command import RunMethod
from attest.model.statements.subject import DIR_HASH
from attest.subjects.dirhash import list_files
from attest.subjects.resolve import file_subject, subject_from_digest_file
from attest.subjects.touches import Touches
from attest.subjects.worktree import Watch
from attest.wire.text import valid_unicode
from attest.wording import some_of

# Evidence names this many changed files at most.
MAX_NAMES = 20


class TreeChanges(Struct, frozen=True):
    """`any_change` includes new files. `spoiling` names the files for which a pass supports nothing."""

    any_change: bool
    spoiling: tuple[str, ...]


def check_checkout(method: RunMethod, context: CollectorContext, watch: Watch) -> list[str]:
    """Returns what the command will lack of the tree, and tells the user. For a contract's command it raises instead.

    Tests that are not on disk are not found, and so cannot fail. A command that was only typed still runs, since it
    may be the one that completes the checkout.
    """
    if watch.missing_submodules:
        lacking = watch.missing_submodules
        cause = f"this checkout lacks the submodule {some_of(lacking, 3)}"
        hint = "run `git submodule update --init --recursive --checkout`"
    elif watch.absent and method.isolation == "none":
        lacking = watch.absent
        cause = f"this sparse checkout lacks {some_of(lacking, 3)}"
        hint = "use `attest check --isolated`, which runs on all of it"
    else:
        return []
    message = f"{cause}, so a pass here says nothing of the whole tree"
    if method.env is not None:
        raise AttestError("wrong-tree", message, hint)
    if not is_about_something_else(context):
        context.notify(f"{message}; {hint}")
    return lacking


def is_about_something_else(context: CollectorContext) -> bool:
    """True if the caller named a subject that is no tree, such as an artifact or a run."""
    return context.subject is not None and not context.subject.is_tree


class TreeGuard:
    """Watches the starting tree's files while one command runs. Make it before the command starts.

    `lacking` is what `check_checkout` returned. In a clean copy only the copy's files count, so the working tree may
    be edited meanwhile.
    """

    def __init__(
        self, method: RunMethod, context: CollectorContext, watch: Watch, workdir: WorkDir, lacking: Sequence[str]
    ) -> None:
        self._method = method
        self._context = context
        self._watch = watch
        self._lacking = () if is_about_something_else(context) else lacking
        self._subject_file = _SubjectFile(context, workdir)
        self._is_in_copy = workdir.top != context.tree.top
        self._touches = Touches(workdir.top, [*watch.files(), *_files_of_ignored_subject(context)])
        self._declared = {
            valid_unicode(os.path.relpath(path.parent.resolve() / path.name, workdir.top))
            for pattern in (*method.report, *method.output, *method.output_digest)
            for path in globs.matching_files(pattern, workdir.cwd)
        }

    def finish(self, by_products: list[Path]) -> TreeChanges:
        """Keeps the by-products out of the tree, and returns what else changed. It tells the user of that.

        It never raises: whatever state the command left behind, its run must still be logged.
        """
        notify = self._context.notify
        try:
            announce_excluded(self._watch.forget(by_products), notify)
            differing = self._watch.changed()
            any_change = bool(differing)
        except (AttestError, OSError) as error:
            notify(f"cannot tell whether the command changed the tree: {error}")
            differing = []
            any_change = True
        touched = self._touches.touched(() if self._is_in_copy else differing)
        touched += [name for name in self._subject_file.replaced() if name not in touched]
        forbidden = self._not_allowed([name for name in touched if name not in self._declared])
        if forbidden:
            notify(self._edit_notice(forbidden))
        others = sorted(set(differing).difference(forbidden))
        if others:
            notify(self._new_tree_notice(others))
        spoiling = (*forbidden, *self._not_allowed(self._lacking))
        return TreeChanges(any_change or bool(forbidden), spoiling[:MAX_NAMES])

    def _not_allowed(self, names: Sequence[str]) -> list[str]:
        if not (names and self._method.may_change):
            return list(names)
        from attest.model.contract.conduct_rules import path_matcher

        may_change = path_matcher(self._method.may_change)
        return [name for name in names if not may_change(name)]

    def _edit_notice(self, names: list[str]) -> str:
        where = "under the command's `may_change:`" if self._method.env is not None else "with --may-change"
        return (
            f"the command changed the tree: {some_of(names)}. A pass supports nothing, even if that was undone. "
            f"If someone else did it, run the command again; if it is meant to, list the files {where}"
        )

    def _new_tree_notice(self, names: list[str]) -> str:
        in_git = self._context.tree.repository is not None
        remedy = "add them to .gitignore" if in_git else "write them elsewhere, or use git and ignore them"
        return (
            f"the command changed the tree: {some_of(names)}. The evidence is about the tree as it was before. "
            f"If these are by-products, {remedy}; then run the command again"
        )


class _SubjectFile:
    """Watches the file by which the subject was named. Git may ignore it, or it may lie outside the tree.

    A command that builds the file again has tested other bytes than the subject's. One that writes the same bytes, or
    only moves the file away, has not.
    """

    def __init__(self, context: CollectorContext, workdir: WorkDir) -> None:
        self._subject = context.subject
        self._holds_digest = context.subject_file is None
        self._top = workdir.top
        self._path = context.subject_file or context.subject_digest_file
        if self._path is not None and self._path.is_relative_to(context.tree.top):
            self._path = workdir.top / self._path.relative_to(context.tree.top)

    def replaced(self) -> list[str]:
        """Returns the file's name from the tree's top if it now gives another subject, and otherwise nothing."""
        if self._subject is None or self._path is None or not self._path.is_file():
            return []
        with suppress(AttestError, OSError):
            now = subject_from_digest_file(self._path) if self._holds_digest else file_subject(self._path, "")
            if now.ref == self._subject.ref:
                return []
        return [valid_unicode(os.path.relpath(self._path, self._top))]


def _files_of_ignored_subject(context: CollectorContext) -> list[str]:
    """Lists the files of a subject that is a folder which git ignores, and which the tree therefore does not cover."""
    folder = context.subject_directory
    if folder is None or context.tree.repository is None:
        return []
    if context.subject is None or context.subject.algorithm != DIR_HASH:
        return []
    return [os.path.relpath(folder / name, context.tree.top) for name in list_files(folder)]
