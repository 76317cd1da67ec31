"""Sets a witness up. It needs no workspace, and should run where the log's operator has no say."""

import re
from collections.abc import Callable, Sequence

from attest.errors import AttestError
from attest.files import shown
from attest.log.witnessing import Witness
from attest.subjects.resolve import PathLike
from attest.wire import note
from attest.wire.note import NoteKey
from attest.workspace.context.config_files import read_trust
from attest.workspace.context.context import WorkspaceContext


def open_witness(
    workspace: WorkspaceContext,
    name: str,
    trusts: Sequence[PathLike],
    vkeys: Sequence[str],
    alarm: Callable[[str], None],
) -> Witness:
    if not re.fullmatch(r"[A-Za-z0-9][\w./-]{0,199}", name, re.ASCII):
        raise AttestError("bad-name", f"'{name}' cannot name a witness", "use a host name, such as witness.example.com")
    keys = [log.checkpoint_key for each in trusts for log in read_trust(each, workspace.cwd).logs.values()]
    try:
        keys += map(NoteKey.parse, vkeys)
    except ValueError as error:
        raise AttestError("bad-key", f"--log: {error}", "pass the log's checkpoint_key") from None
    logs = {each.name: each for each in keys}
    if len(logs) != len(set(keys)) or any(each.kind != note.SIGNATURE for each in keys):
        raise AttestError("bad-trust", "each log has one checkpoint key", "keep the right one")
    directory = workspace.keyring.witness_directory(name)
    state = directory / "state.db"
    if not (directory / "witness.key").exists():
        workspace.keyring.check_location()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        Witness.create_state(state)
    if not state.exists():
        # With its key and without its memory, it would cosign a fork.
        hint = "restore it, or start a new witness under another --name"
        raise AttestError("missing-log", f"{shown(state)}: the witness's state is missing", hint)
    return Witness(name, workspace.keyring.witness_key(name), logs, state, alarm)
