"""`init`: a contract, three principals and a new log. It never replaces anything."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from attest.errors import AttestError, suggest
from attest.files import is_draft, locked, shown, write_durably
from attest.keys.keyring import Keyring
from attest.keys.variables import LOG_KEYS
from attest.log.sqlite import SqliteStore
from attest.log.store import RESTORE_HINT
from attest.model.trust.types import Permission, Principal, Trust
from attest.model.vocabulary import Role
from attest.subjects.dirhash import WORKSPACE_NAME
from attest.subjects.resolve import Spec
from attest.wire import merkle
from attest.workspace.context.context import CONTRACT_NAME, Notify, Site, find_root, log_notice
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
    path: Spec = ".",
    *,
    origin: str | None = None,
    keys: Spec | None = None,
    template: str | None = None,
    notify: Notify = log_notice,
) -> tuple[Site, Created]:
    root = Path(path).resolve()
    site = Site(root, root, keys, notify)
    site.keyring = Keyring(site.keyring.directory, site.tree.top)
    site.keyring.check_location()
    # A host name, because Sigstore clients take the origin from a URL's host. It is never contacted.
    if origin is not None and not re.fullmatch(_HOST_NAME, origin):
        raise AttestError("bad-usage", f"'{origin}' cannot name a log", "use a host name, such as log.example.com")
    if template not in (None, *templates.NAMES):
        raise AttestError("bad-usage", f"there is no template '{template}'", suggest(template or "", templates.NAMES))
    if not site.exists and (above := find_root(root)) != root and (above / WORKSPACE_NAME).exists():
        notify(f"there is a workspace in {above} already; this makes a second one, with a log of its own")
    has_contract = site.contract_if_any() is not None
    team = site.team_trust()
    if site.places.store and not site.exists:
        raise AttestError(
            "bad-usage", "a log begins in a workspace", "unset ATTEST_STORE, and then `attest log migrate` it"
        )
    for name in PRINCIPALS if site.places.server else ():
        if name != "admin" and team.owner(site.keyring.current_or_new(name).id) is None:
            public = site.keyring.path(name).with_suffix(".pub")
            notify(f"the log does not trust your {name} yet: send its operator {public}")
    if site.is_a_members:
        site.check_exists()
    created = not (site.exists or site.places.server) and _create(site, origin, team)
    if not created and site.directory.is_dir():
        # Another `init` may be half done, which looks like damage until it lets go.
        with locked(site.directory):
            pass
    with site.log.read() as reader:
        actual = reader.head.origin
    if origin not in (None, actual):
        raise AttestError("bad-usage", f"this workspace already has the log {actual}", "drop --origin")
    site.log.check_writable()
    repository = site.tree.repository
    command = detection.detect(root, in_git=repository is not None)
    draft = templates.draft(template or templates.NAMES[0], command, root)
    if has_contract and template:
        notify(f"{CONTRACT_NAME} exists, and is kept; move it away to get the template's")
    for name, text in {**draft.files, **({} if has_contract else {CONTRACT_NAME: draft.contract})}.items():
        with suppress(FileExistsError):
            write_durably(root / name, text.encode(), replace=False)
    if repository is not None and (created or template):
        inside = "" if root == site.tree.top else f"/{root.relative_to(site.tree.top)}"
        caches = [inside + each if each.startswith("/") else each for each in draft.caches]
        if added := repository.exclude(caches):
            notify(f"added to .git/info/exclude, so that caches do not change the tree: {' '.join(added)}")
    commit = [f"commit {CONTRACT_NAME}"] if repository and not has_contract else []
    return site, Created(
        created=created,
        origin=actual,
        workspace=site.places.server or shown(site.directory),
        keys=str(site.keyring.directory),
        contract=shown(root / CONTRACT_NAME),
        contract_written=not has_contract,
        command=None if has_contract else draft.command,
        next=[*draft.to_do, *commit, draft.check] if template or not has_contract else ["attest check"],
    )


def _create(site: Site, origin: str | None, team: Trust) -> bool:
    """False if another `init` got there first."""
    if LOG_KEYS in os.environ:
        # An empty log under an old log's keys would be a fork that has never seen its failures.
        raise AttestError("missing-log", f"{LOG_KEYS} is set, but {shown(site.directory)} holds no log", RESTORE_HINT)
    directory = site.directory
    directory.mkdir(parents=True, exist_ok=True)
    with locked(directory):
        if site.exists:
            return False
        # The workspace ignores all that is in it, which must not take the user's own files out of the tree.
        if any(each.name not in _OWN_FILES and not is_draft(each.name) for each in directory.iterdir()):
            hint = "point ATTEST_DIR at a new or empty directory"
            raise AttestError("bad-usage", f"{shown(directory)} holds other files", hint)
        trust = Trust()
        for name, (role, may) in PRINCIPALS.items():
            key = site.keyring.current_or_new(name)
            # A team's file may already vouch for this key, or give the name to someone else.
            if team.owner(key.id) is None:
                principal = Principal(name, role, may, {key.id: key})
                team.with_principal(principal)
                trust = trust.with_principal(principal)
        log_keys = site.keyring.generate_log_keys(origin or f"attest-{os.urandom(6).hex()}.internal")
        write_durably(directory / ".gitignore", b"*\n")
        SqliteStore.create(site.log_file, log_keys.origin, log_keys.sign_checkpoint(0, merkle.EMPTY_ROOT)[0])
        save_trust(site, trust.with_log(log_keys.public))
        site.snapshot_directory.mkdir()
    return True
