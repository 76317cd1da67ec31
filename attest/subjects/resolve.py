"""Reads `--subject`, and the `git:REV:PATH` form of `--contract` and `--trust`."""

import hashlib
import os
import re
from pathlib import Path

from attest.errors import AttestError
from attest.files import hash_file, read_file, shown
from attest.model.statements.subject import ALGORITHMS, GIT_TREE, NAME, RUN, SHA256, Subject, is_ref
from attest.subjects.git import Repository
from attest.subjects.worktree import WorkTree
from attest.wire.text import decode_text, valid_unicode

# A string may be any form that the command line takes. A path object is always a path.
PathLike = str | os.PathLike[str]

_FORMS = "give a file, a directory, git:REV, sha256:HEX, IMAGE@sha256:HEX, digest:FILE or name:TEXT"
_LABELS = {"name": NAME, "run": RUN}


def resolve_subject(spec: PathLike, cwd: Path, tree: WorkTree | None = None) -> Subject:
    """`tree` is the workspace's own, if there is one."""
    if isinstance(spec, str) and (named := _without_a_path(spec, cwd)) is not None:
        return named
    path = cwd / spec
    if path.is_dir():
        path = path.resolve()
        holder = WorkTree(path)
        if (
            tree
            and path.is_relative_to(tree.top)
            and (holder.top == tree.top or not (holder.repository and holder.top.is_relative_to(tree.top)))
        ):
            holder = tree
        return holder.fingerprint_of(path)
    if not path.exists():
        raise AttestError("bad-subject", f"the subject '{os.fspath(spec)}' does not exist", _FORMS)
    return file_subject(path, os.fspath(spec))


def is_path(spec: PathLike) -> bool:
    if not isinstance(spec, str):
        return True
    prefix, colon, _ = spec.partition(":")
    return not (
        colon
        and (prefix in (*ALGORITHMS, *_LABELS, "git", "digest") or prefix.endswith("@sha256") or "@sha256:" in spec)
    )


def file_named(spec: PathLike | None, cwd: Path) -> Path | None:
    path = Path(os.path.normpath(cwd / spec)) if spec is not None and is_path(spec) else None
    return path if path is not None and path.is_file() else None


def further_digests(spec: PathLike | None, cwd: Path, algorithms: set[str]) -> dict[str, str]:
    """Of a subject that is a file, under those of `algorithms` that are strong."""
    path = file_named(spec, cwd) if algorithms else None
    if path is None:
        return {}
    from attest.model.third_party.predicates import STRONG_ALGORITHMS

    wanted = algorithms.intersection(STRONG_ALGORITHMS, hashlib.algorithms_available) - {SHA256}
    return {each: hash_file(path, each) for each in sorted(wanted)}


def file_subject(path: Path, name: str) -> Subject:
    if not path.is_file() and path.exists():
        raise AttestError("bad-subject", f"{shown(path)} is not a regular file", "name one file")
    # Where a file lies on this machine is nobody else's business.
    name = path.name if os.path.isabs(name) else os.path.normpath(name)
    return Subject(valid_unicode(name), {SHA256: hash_file(path)})


def subject_named_in(path: Path) -> Subject:
    """The image whose digest a builder wrote to a file: bare, after the image's name, or in BuildKit's metadata."""
    text = decode_text(read_file(path, "digest file", 16 << 20), shown(path)).strip()
    if text.startswith("{"):
        text = "\n".join(re.findall(r'"containerimage\.digest"\s*:\s*"([^"]*)"', text))
    found = [re.fullmatch(r"(?:(\S{1,500})@)?(?:sha256:)?([0-9a-fA-F]{64})", line) for line in text.split()]
    lines = [each for each in found if each]
    if len(lines) != len(found) or len({each[2].lower() for each in lines}) != 1:
        hint = "it must hold one digest: sha256:HEX, IMAGE@sha256:HEX, or BuildKit's --metadata-file"
        raise AttestError("bad-subject", f"{shown(path)}: cannot read an image's digest from it", hint)
    return Subject.of(f"{SHA256}:{lines[0][2].lower()}", lines[0][1])


def read_text(spec: PathLike, cwd: Path, what: str, limit: int) -> tuple[str, str]:
    """A file's text and the name to call it by. `git:REV:PATH` reads it from a commit."""
    if spec == "":
        raise AttestError("bad-usage", f"the path of the {what} is empty", "is a shell variable unset?")
    if not (isinstance(spec, str) and spec.startswith("git:")):
        name = shown(cwd / spec)
        return decode_text(read_file(cwd / spec, what, limit), name), name
    revision, _, path = spec.removeprefix("git:").partition(":")
    # With no revision, git would read the index, which the judged party can write.
    if not revision or not path:
        raise AttestError("bad-usage", f"'{spec}' names no {what}", "write git:REV:PATH, such as git:main:attest.yaml")
    repository = _repository(spec, cwd)
    blob = repository.resolve(f"{revision}:{path}", "blob", cwd)
    if int(repository.git("cat-file", "-s", blob)) > limit:
        raise AttestError("too-large", f"{spec}: a {what} may have {limit >> 20} MiB at most", "is it the right file?")
    return decode_text(repository.git("cat-file", "blob", blob), spec), spec


def _without_a_path(spec: str, cwd: Path) -> Subject | None:
    if not spec:
        raise AttestError("bad-subject", "the subject is empty", "is a shell variable unset?")
    if is_path(spec):
        return None
    prefix, _, rest = valid_unicode(spec).partition(":")
    if prefix in _LABELS and rest.strip():
        return Subject.labelled(_LABELS[prefix], rest)
    if prefix == "git" and rest:
        repository = _repository(spec, cwd)
        return Subject(spec, {GIT_TREE: repository.resolve(rest, "tree", cwd)})
    if prefix == "digest" and rest:
        return subject_named_in(cwd / rest)
    if image := re.fullmatch(r"(.+)@sha256:([0-9a-fA-F]{64})", spec):
        return Subject(valid_unicode(image[1]), {SHA256: image[2].lower()})
    if is_ref(f"{prefix}:{rest.lower()}"):
        return Subject.of(f"{prefix}:{rest.lower()}")
    hint = _FORMS if prefix in (*_LABELS, "git") else "give the whole digest, which for sha256 has 64 hex digits"
    raise AttestError("bad-subject", f"cannot read the subject '{spec}'", hint)


def _repository(spec: str, cwd: Path) -> Repository:
    repository = Repository.containing(cwd)
    if repository is None:
        raise AttestError(
            "bad-revision", f"'{spec}' needs a git repository, and {cwd} is in none", "run this in a clone"
        )
    return repository
