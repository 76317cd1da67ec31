"""The user's key directory: NAME.key and NAME.pub, with `retired/`, `logs/` and `witnesses/` beside them."""

import os
from collections.abc import Callable
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attest.errors import AttestError, suggest
from attest.files import read_file, shown, write_durably
from attest.keys import guarded, variables
from attest.keys.private import AnyKey, LogKeys, SigningKey, from_pem, to_pem
from attest.model.statements.subject import short
from attest.model.trust.types import Trust, TrustedLog, check_principal_name
from attest.wire import p256
from attest.wire.p256 import PublicKey
from attest.wire.text import decode_text

MAX_KEY_BYTES = 1 << 20
# Starts a NAME.key that says where its key is held, with the URI on the next line.
HELD_ELSEWHERE = "attest key reference v1\n"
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
        return self._signing_key(path, name)

    def public_keys(self, name: str) -> list[PublicKey]:
        """The current key's, then the retired ones'. No passphrase is asked for."""
        given = variables.signing_key(name)
        files = [each for each in (self.path(name), *self._retired(name)) if each.exists()]
        return [*([given.public] if given else []), *(self._public(each, name) for each in files)]

    def trusted(self, name: str, trust: Trust, notify: Callable[[str], None]) -> SigningKey:
        """The current key, or a retired one if this workspace has not heard of the rotation."""
        retired = [] if variables.name_for(name) in os.environ else self._retired(name)
        if retired and self.path(name).exists() and trust.owner(self._public(self.path(name), name).id) is None:
            for path in retired:
                if owner := trust.owner(old := self._public(path, name).id):
                    notify(
                        f"signing with a retired key of '{name}', since this workspace does not know the new one. "
                        f"Trust that with `attest trust add {name} --role {owner.role}`; if the old one leaked, "
                        f"`attest key revoke {short(old)}` here too"
                    )
                    return self._signing_key(path, name)
        return self.current(name)

    def generate(self, name: str, *, rotate: bool = False, protected: bool = False) -> PublicKey:
        self._check_vacant(name, rotate)
        private = ec.generate_private_key(ec.SECP256R1())
        content = to_pem(private, guarded.passphrase(name, new=True) if protected else None)
        return self._install(name, content, PublicKey(private.public_key()), rotate)

    def refer(self, name: str, uri: str, public: PublicKey | None, *, rotate: bool) -> PublicKey:
        self._check_vacant(name, rotate)
        key = guarded.signer_at(uri, public or guarded.public_key_at(uri, name), name)
        return self._install(name, f"{HELD_ELSEWHERE}{uri}\n".encode(), key.public, rotate)

    def current_or_new(self, name: str) -> PublicKey:
        try:
            is_there = variables.name_for(name) in os.environ or self.path(name).exists()
            return self.public_keys(name)[0] if is_there else self.generate(name)
        except AttestError as error:
            if error.code != "key-exists":
                raise
            return self.public_keys(name)[0]

    def log_keys(self, log: TrustedLog) -> LogKeys:
        directory, given = self._log_directory(log.origin), variables.log_keys(log.origin)
        keys = given or LogKeys(
            log.origin,
            self._ed25519(directory / "checkpoint.key", "log"),
            self._signing_key(directory / "seal.key", "log"),
        )
        if not keys.public.same_as(log):
            place = variables.LOG_KEYS if given else shown(directory)
            raise AttestError("bad-key", f"the keys in {place} are another log's", _RESTORE)
        return keys

    def generate_log_keys(self, origin: str) -> LogKeys:
        checkpoint, seal = Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1())
        try:
            self._write(self._log_directory(origin) / "checkpoint.key", to_pem(checkpoint), replace=False)
            self._write(self._log_directory(origin) / "seal.key", to_pem(seal), replace=False)
        except FileExistsError:
            # Two logs under one origin and key would be a fork.
            raise AttestError("key-exists", f"a log named {origin} was made before", "choose another origin") from None
        return LogKeys(origin, checkpoint, SigningKey.of(seal))

    def witness_directory(self, name: str) -> Path:
        return self.directory / "witnesses" / name.replace("/", "_")

    def witness_key(self, name: str) -> Ed25519PrivateKey:
        path = self.witness_directory(name) / "witness.key"
        if not path.exists():
            self._write(path, to_pem(Ed25519PrivateKey.generate()), replace=False)
        return self._ed25519(path, name)

    def check_location(self) -> None:
        if self._working_tree and self.directory.resolve().is_relative_to(self._working_tree):
            raise AttestError(
                "unsafe-keys",
                f"the keys at {self.directory} would be inside the working tree {self._working_tree}",
                "set ATTEST_KEYS to a directory outside it",
            )

    def _log_directory(self, origin: str) -> Path:
        return self.directory / "logs" / origin.replace("/", "_")

    def _retired(self, name: str) -> list[Path]:
        directory = self.directory / "retired" / self.path(name).stem
        return sorted(directory.glob("*.key")) if directory.is_dir() else []

    def _check_vacant(self, name: str, rotate: bool) -> None:
        if self.path(name).exists() and not rotate:
            raise self._exists(name)

    def _exists(self, name: str) -> AttestError:
        hint = f"trust it here with `attest trust add {name} --role ROLE`, or replace it with --rotate"
        return AttestError("key-exists", f"{shown(self.path(name))} exists already", hint)

    def _install(self, name: str, content: bytes, public: PublicKey, rotate: bool) -> PublicKey:
        path = self.path(name)
        if rotate and path.exists():
            old = self._public(path, name)
            retired = self.directory / "retired" / name / f"{short(old.id)}.key"
            self._write(retired, path.read_bytes(), replace=True)
            write_durably(retired.with_suffix(".pub"), old.pem.encode())
        try:
            self._write(path, content, replace=rotate)
        except FileExistsError:
            raise self._exists(name) from None
        write_durably(path.with_suffix(".pub"), public.pem.encode())
        return public

    def _public(self, path: Path, name: str) -> PublicKey:
        text, beside = self._text(path), path.with_suffix(".pub")
        if not (text.startswith(HELD_ELSEWHERE) or ("ENCRYPTED" in text and beside.exists())):
            return self._signing_key(path, name).public
        try:
            return p256.from_text(decode_text(read_file(beside, "public key", MAX_KEY_BYTES), shown(beside)))
        except ValueError as error:
            raise AttestError("bad-key", f"{shown(beside)}: {error}", _RESTORE) from None

    def _signing_key(self, path: Path, name: str) -> SigningKey:
        text = self._text(path)
        if text.startswith(HELD_ELSEWHERE):
            return guarded.signer_at(text.removeprefix(HELD_ELSEWHERE).strip(), self._public(path, name), name)
        key = self._private(path, text, name)
        if isinstance(key, Ed25519PrivateKey):
            raise AttestError("bad-key", f"{shown(path)}: this is not an ECDSA P-256 key", _RESTORE)
        return SigningKey.of(key)

    def _ed25519(self, path: Path, name: str) -> Ed25519PrivateKey:
        key = self._private(path, self._text(path), name)
        if not isinstance(key, Ed25519PrivateKey):
            raise AttestError("bad-key", f"{shown(path)}: this is not an Ed25519 key", _RESTORE)
        return key

    def _text(self, path: Path) -> str:
        self.check_location()
        if not path.exists():
            raise AttestError("missing-key", f"{shown(path)}: the key is missing", _RESTORE)
        return decode_text(read_file(path, "key", MAX_KEY_BYTES), shown(path))

    def _private(self, path: Path, text: str, name: str) -> AnyKey:
        try:
            key = from_pem(text, lambda: guarded.passphrase(name))
        except ValueError as error:
            hint = "check the passphrase" if "ENCRYPTED" in text else _RESTORE
            raise AttestError("bad-key", f"{shown(path)}: {error}", hint) from None
        if path.stat().st_mode & 0o077:
            import shlex

            fix = f"chmod 600 {shlex.quote(str(path))}"
            raise AttestError("unsafe-keys", f"{shown(path)}: other users can read this private key", fix)
        return key

    def _write(self, path: Path, content: bytes, *, replace: bool) -> None:
        self.check_location()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(path, content, mode=0o600, replace=replace)
