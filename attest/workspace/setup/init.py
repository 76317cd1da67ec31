"""`init`: a contract, three principals and a new log. It never replaces anything."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from attest.errors import AttestError, suggest
from attest.files import is_draft, locked, shown, write_durably
from attest.keys.variables import LOG_KEYS
from attest.log.sqlite import SqliteStore
from attest.log.store import RESTORE_HINT
from attest.model.trust.types import Permission, Principal, Trust
from attest.model.vocabulary import Role
from attest.subjects.dirhash import WORKSPACE_NAME
from attest.subjects.resolve import PathLike
from attest.wire import merkle
from attest.workspace.context.context import Notify, WorkspaceContext, log_notice
from attest.workspace.context.locations import CONTRACT_NAME, find_root
from attest.workspace.setup import detect_tests as detection
from attest.workspace.setup import templates
from attest.workspace.setup.keys_and_trust import save_trust

PRINCIPALS: dict[str, tuple[Role, frozenset[Permission]]] = {
    "agent": ("agent", frozenset()),
    "harness": ("harness", frozenset({"verify"})),
    "admin": ("harness", frozenset({"admin"})),
}
_HOST_NAME = r"[a-z0-9]([a-z0-9.-]{0,200}[a-z0-9])?"
_OWN_FILES = (
    ".gitignore",
    "redact.txt",
    "junit.xml",
    "trees",
    "parsed",
    "sessions",
    "sources",
    "kept",
    "checkpoints",
    "unsent",
    "lost+found",
)


class Created(Struct, frozen=True):
    """`created` is false where the workspace was already there. `command` is set if a contract was written."""

    created: bool
    origin: str
    workspace: str
    keys: str
    contract: str
    contract_written: bool
    command: str | None
    next: list[str]


def init(
    path: PathLike = ".",
    *,
    origin: str | None = None,
    keys: PathLike | None = None,
    template: str | None = None,
    notify: Notify = log_notice,
) -> tuple[WorkspaceContext, Created]:
    root = Path(path).resolve()
    workspace = WorkspaceContext(root, root, keys, notify, creating=True)
    workspace.keyring.check_location()
    # A host name, because Sigstore clients take the origin from a URL's host. It is never contacted.
    if origin is not None and not re.fullmatch(_HOST_NAME, origin):
        raise AttestError("bad-usage", f"'{origin}' cannot name a log", "use a host name, such as log.example.com")
    if template not in (None, *templates.NAMES):
        raise AttestError("bad-usage", f"there is no template '{template}'", suggest(template or "", templates.NAMES))
    if not workspace.locations.exists and (above := find_root(root)) != root and (above / WORKSPACE_NAME).exists():
        notify(f"there is a workspace in {above} already; this makes a second one, with a log of its own")
    has_contract = workspace.contracts.load_if_any() is not None
    team = workspace.config.team_trust()
    if workspace.locations.urls.store and not workspace.locations.exists:
        raise AttestError(
            "bad-usage", "a log begins in a workspace", "unset ATTEST_STORE, and then `attest log migrate` it"
        )
    for name in PRINCIPALS if workspace.locations.urls.server else ():
        if name != "admin" and team.owner(workspace.keyring.current_or_new(name).id) is None:
            public = workspace.keyring.path(name).with_suffix(".pub")
            notify(f"the log does not trust your {name} yet: send its operator {public}")
    if workspace.locations.uses_remote_log:
        workspace.check_exists()
    created = not (workspace.locations.exists or workspace.locations.urls.server) and _create(workspace, origin, team)
    if not created and workspace.locations.directory.is_dir():
        # Another `init` may be half done, which looks like damage until it lets go.
        with locked(workspace.locations.directory):
            pass
    with workspace.log.read() as reader:
        actual = reader.head.origin
    if origin not in (None, actual):
        raise AttestError("bad-usage", f"this workspace already has the log {actual}", "drop --origin")
    workspace.log.check_writable()
    repository = workspace.tree.repository
    command = detection.detect(root, in_git=repository is not None)
    draft = templates.draft(template or templates.NAMES[0], command, root)
    if has_contract and template:
        notify(f"{CONTRACT_NAME} exists, and is kept; move it away to get the template's")
    for name, text in {**draft.files, **({} if has_contract else {CONTRACT_NAME: draft.contract})}.items():
        with suppress(FileExistsError):
            write_durably(root / name, text.encode(), replace=False)
    if repository is not None and (created or template):
        inside = "" if root == workspace.tree.top else f"/{root.relative_to(workspace.tree.top)}"
        caches = [inside + each if each.startswith("/") else each for each in draft.caches]
        if added := repository.exclude(caches):
            notify(f"added to .git/info/exclude, so that caches do not change the tree: {' '.join(added)}")
    commit = [f"commit {CONTRACT_NAME}"] if repository and not has_contract else []
    return workspace, Created(
        created=created,
        origin=actual,
        workspace=workspace.locations.urls.server or shown(workspace.locations.directory),
        keys=str(workspace.keyring.directory),
        contract=shown(root / CONTRACT_NAME),
        contract_written=not has_contract,
        command=None if has_contract else draft.command,
        next=[*draft.to_do, *commit, draft.check] if template or not has_contract else ["attest check"],
    )


def _create(workspace: WorkspaceContext, origin: str | None, team: Trust) -> bool:
    """False if another `init` got there first."""
    if LOG_KEYS in os.environ:
        # An empty log under an old log's keys would be a fork that has never seen its failures.
        raise AttestError(
            "missing-log", f"{LOG_KEYS} is set, but {shown(workspace.locations.directory)} holds no log", RESTORE_HINT
        )
    directory = workspace.locations.directory
    directory.mkdir(parents=True, exist_ok=True)
    with locked(directory):
        if workspace.locations.exists:
            return False
        # The workspace ignores all that is in it, which must not take the user's own files out of the tree.
        if any(each.name not in _OWN_FILES and not is_draft(each.name) for each in directory.iterdir()):
            hint = "point ATTEST_DIR at a new or empty directory"
            raise AttestError("bad-usage", f"{shown(directory)} holds other files", hint)
        trust = Trust()
        for name, (role, may) in PRINCIPALS.items():
            key = workspace.keyring.current_or_new(name)
            # A team's file may already vouch for this key, or give the name to someone else.
            if team.owner(key.id) is None:
                principal = Principal(name, role, may, {key.id: key})
                team.with_principal(principal)
                trust = trust.with_principal(principal)
        log_keys = workspace.keyring.generate_log_keys(origin or f"attest-{os.urandom(6).hex()}.internal")
        write_durably(directory / ".gitignore", b"*\n")
        SqliteStore.create(
            workspace.locations.log_file, log_keys.origin, log_keys.sign_checkpoint(0, merkle.EMPTY_ROOT)[0]
        )
        save_trust(workspace, trust.with_log(log_keys.public))
        workspace.locations.snapshot_directory.mkdir()
    return True
