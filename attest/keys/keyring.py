"""The user's key directory: NAME.key and NAME.pub, with `retired/` and `logs/` beside them."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attest.errors import AttestError, suggest
from attest.files import read_file, shown, write_durably
from attest.keys import variables
from attest.keys.private import AnyKey, LogKeys, SigningKey, from_pem, to_pem
from attest.model.subject import short
from attest.model.trust import Trust, TrustedLog, check_principal_name
from attest.wire.text import decode_text

MAX_KEY_BYTES = 1 << 20
_RESTORE = "restore the file from a backup, or point ATTEST_KEYS at the directory that holds it"


def default_directory() -> Path:
    moved = os.environ.get("ATTEST_KEYS")
    return Path(moved).expanduser().absolute() if moved else _usual_directory()


def _usual_directory() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "attest", "keys").absolute()


class Keyring:
    def __init__(self, directory: Path, working_tree: Path | None) -> None:
        self.directory = directory
        self._working_tree = working_tree

    def path(self, name: str) -> Path:
        check_principal_name(name)
        return self.directory / f"{name}.key"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.directory.glob("*.key"))

    def places(self) -> list[Path]:
        """Everywhere that a private key may lie."""
        return [self.directory, _usual_directory(), *variables.key_files()]

    def current(self, name: str) -> SigningKey:
        path = self.path(name)
        if (given := variables.signing_key(name)) is not None:
            return given
        if not path.exists():
            others = self.names()
            hint = f"{suggest(name, others)} " if others else "is ATTEST_KEYS right? "
            raise AttestError(
                "missing-key",
                f"there is no key for '{name}' in {shown(self.directory)}",
                f"{hint}(`attest key generate {name}` makes one; in CI, set {variables.name_for(name)})",
            )
        return self._signing_key(path)

    def retired(self, name: str) -> list[SigningKey]:
        return [self._signing_key(path) for path in sorted((self.directory / "retired" / name).glob("*.key"))]

    def trusted(self, name: str, trust: Trust, notify: Callable[[str], None]) -> SigningKey:
        """The current key, or a retired one if this workspace has not heard of the rotation."""
        key = self.current(name)
        if trust.owner(key.public.id) is None and variables.signing_key(name) is None:
            for old in self.retired(name):
                if owner := trust.owner(old.public.id):
                    notify(
                        f"signing with a retired key of '{name}', since this workspace does not know the new one. "
                        f"Trust that with `attest trust add {name} --role {owner.role}`; if the old one leaked, "
                        f"`attest key revoke {short(old.public.id)}` here too"
                    )
                    return old
        return key

    def generate(self, name: str, *, rotate: bool = False) -> SigningKey:
        path, key = self.path(name), SigningKey.generate()
        if rotate and path.exists():
            old = self.current(name)
            self._write(self.directory / "retired" / name / f"{short(old.public.id)}.key", old.private, replace=True)
        try:
            self._write(path, key.private, replace=rotate)
        except FileExistsError:
            raise AttestError(
                "key-exists",
                f"{shown(path)} exists already",
                f"trust it here with `attest trust add {name} --role ROLE`, or replace it with --rotate",
            ) from None
        write_durably(path.with_suffix(".pub"), key.public.pem.encode())
        return key

    def current_or_new(self, name: str) -> SigningKey:
        try:
            return (
                self.current(name) if variables.signing_key(name) or self.path(name).exists() else self.generate(name)
            )
        except AttestError as error:
            if error.code != "key-exists":
                raise
            return self.current(name)

    def log_keys(self, log: TrustedLog) -> LogKeys:
        given = variables.log_keys(log.origin)
        keys = given or self._read_log_keys(log.origin)
        if not keys.public.same_as(log):
            place = variables.LOG_KEYS if given else shown(self._log_directory(log.origin))
            raise AttestError("bad-key", f"the keys in {place} are another log's", _RESTORE)
        return keys

    def generate_log_keys(self, origin: str) -> LogKeys:
        keys, directory = LogKeys.generate(origin), self._log_directory(origin)
        try:
            self._write(directory / "checkpoint.key", keys.checkpoint, replace=False)
            self._write(directory / "seal.key", keys.seal.private, replace=False)
        except FileExistsError:
            # Two logs under one origin and key would be a fork.
            raise AttestError("key-exists", f"a log named {origin} was made before", "choose another origin") from None
        return keys

    def check_location(self) -> None:
        if self._working_tree and self.directory.resolve().is_relative_to(self._working_tree):
            raise AttestError(
                "unsafe-keys",
                f"the keys at {self.directory} would be inside the working tree {self._working_tree}",
                "set ATTEST_KEYS to a directory outside it",
            )

    def _log_directory(self, origin: str) -> Path:
        return self.directory / "logs" / origin.replace("/", "_")

    def _read_log_keys(self, origin: str) -> LogKeys:
        directory = self._log_directory(origin)
        checkpoint = self._read(directory / "checkpoint.key")
        if not isinstance(checkpoint, Ed25519PrivateKey):
            raise AttestError("bad-key", f"{shown(directory / 'checkpoint.key')}: this is not an Ed25519 key", _RESTORE)
        return LogKeys(origin, checkpoint, self._signing_key(directory / "seal.key"))

    def _signing_key(self, path: Path) -> SigningKey:
        key = self._read(path)
        if isinstance(key, Ed25519PrivateKey):
            raise AttestError("bad-key", f"{shown(path)}: this is not an ECDSA P-256 key", _RESTORE)
        return SigningKey(key)

    def _read(self, path: Path) -> AnyKey:
        self.check_location()
        if not path.exists():
            raise AttestError("missing-key", f"{shown(path)}: the key is missing", _RESTORE)
        try:
            key = from_pem(decode_text(read_file(path, "key", MAX_KEY_BYTES), shown(path)))
        except ValueError as error:
            raise AttestError("bad-key", f"{shown(path)}: {error}", _RESTORE) from None
        if path.stat().st_mode & 0o077:
            fix = f"chmod 600 {shlex.quote(str(path))}"
            raise AttestError("unsafe-keys", f"{shown(path)}: other users can read this private key", fix)
        return key

    def _write(self, path: Path, key: AnyKey, *, replace: bool) -> None:
        self.check_location()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(path, to_pem(key), mode=0o600, replace=replace)
