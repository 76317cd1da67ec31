"""Finds passwords that only the program's name gives away, such as the one in `mysql -pX`."""

from collections.abc import Iterator
from typing import NamedTuple

from attest.collect.redact import layouts
from attest.collect.redact.keywords import holds_one_of
from attest.collect.redact.values import SecretSpan, compiled, to_its_end, value_at, whole_value


class _Usage(NamedTuple):
    """How some programs take a password. `marker` matches what stands right before it, anywhere in their command.

    Only text that holds one of the `keywords` is searched. `program` is by default any of them, as a whole word.
    """

    keywords: tuple[str, ...]
    marker: str
    program: str = ""


_SPACE = r"(?:[ \t]|\\\r?\n){1,80}+"
_WORD = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[^\s"'-][^\s"']{0,200}+)"""
# An argument that is the user's name, and the sign that parts it from the password.
_USER = r"""["']?[^\s:"']{0,256}+:(?!//|\d+(?!\S))"""


def _flag(spellings: str) -> str:
    """Returns a marker for a flag whose value follows a space or an equals sign."""
    return rf"\s(?:{spellings})(?:=|{_SPACE}(?!-))"


def _short(letters: str) -> str:
    """Returns a marker for a one-letter flag whose value may also follow at once."""
    return rf"\s-[{letters}](?:=|{_SPACE}(?!-)|(?=\S))"


def _after_words(count: int) -> str:
    """Returns a marker for the argument that has flags and `count` other arguments before it."""
    return rf"\A(?:{_SPACE}-\w{{1,20}}+(?: \d\d?\b)?){{0,8}}+(?:{_SPACE}{_WORD}){{{count}}}{_SPACE}(?!-)"


_USAGES = (
    # With a space after it, MySQL's -p asks for the password. The exceptions are docker's and a compiler's flags.
    _Usage(("mysql", "mariadb"), r"\s-p(?=\S)(?!\d+:\d|thread\b|edantic\b|ipe\b)", r"(?:mysql|mariadb)[a-z_-]{0,20}"),
    _Usage(("mysqladmin",), rf"\spassword{_SPACE}"),
    _Usage(("sshpass",), rf"\A(?: -v)?{_short('p')}"),
    _Usage(
        ("login",),
        _short("p"),
        r"(?:docker|podman|buildah|skopeo|nerdctl|oras|crane|regctl|registry|auth|az|oc|cf|acr) login",
    ),
    _Usage(("mongo",), _short("p") + r"(?!\d+:\d)", "mongo(?:sh|dump|restore|export|import|stat|top|files)?"),
    _Usage(("redis-cli", "valkey-cli", "keydb-cli"), _flag("-a|--pass|(?i:auth)")),
    _Usage(("sqlcmd", "bcp", "osql", "isql", "ipmitool", "mosquitto_pub", "mosquitto_sub"), _short("P")),
    _Usage(("cqlsh", "cypher-shell", "twine", "nodetool", "useradd", "usermod", "rabbitmqadmin"), _short("p")),
    _Usage(("ldap",), _short("w"), "ldap(?:search|add|modify|delete|whoami|passwd|compare)"),
    _Usage(("zip",), _short("P"), "(?:un)?zip"),
    _Usage(("7z", "rar"), r"\s-h?p(?=\S)", "7z[az]?|(?:un)?rar"),
    _Usage(("ssh-keygen",), _flag("-N|-P")),
    _Usage(("openssl",), _flag("-k|-K")),
    _Usage(("openssl",), _after_words(0), "openssl passwd"),
    _Usage(("openssl", "keytool", "sign"), r"""\s["']?pass:""", "openssl|keytool|apksigner"),
    _Usage(("security",), _flag("-w|-p|-P"), r"security (?:[a-z-]{1,20}-password|(?:create|unlock)-keychain|import)"),
    _Usage(("htpasswd",), _after_words(1), r"htpasswd(?= -(?=\w{0,8}n)\w{0,8}b)"),
    _Usage(
        ("htpasswd",), _after_words(2), r"htpasswd(?!(?: -\w{1,8}){0,3}? -\w{0,8}n)(?=(?: -\w{1,8}){0,3}? -\w{0,8}b)"
    ),
    _Usage(("rabbitmqctl",), _after_words(1), "rabbitmqctl (?:add_user|change_password|authenticate_user)"),
    _Usage(("wpa_passphrase",), _after_words(1)),
    _Usage(("vault login",), _after_words(0) + r"(?!\w+=)"),
    _Usage(("mc alias set",), _after_words(3)),
    _Usage(("secret set",), _flag("-b|--body|--value")),
    _Usage(("secretsmanager",), _flag("--secret-string")),
    _Usage(("create secret",), _flag("--from-literal") + r"""["']?[\w.-]{1,200}+="""),
    _Usage(("nuget",), _flag("-k")),
    _Usage(("nmcli",), rf"\spassword{_SPACE}"),
    _Usage(("curl",), rf"\s(?:-[a-zA-Z]{{0,6}}[uU]{_SPACE}|-[uU]|--(?:proxy-)?user[ =]){_USER}"),
    _Usage(("http", "xh"), _flag("-a|--auth") + _USER, "https?|xh"),
    _Usage(("curl",), _flag("--oauth2-bearer")),
    # An API key as the user's name, with no password.
    _Usage(("curl",), _flag("-u|--user") + r"""(?=["']?[\w-]{12,200}+:(?![^\s"']))"""),
    _Usage(("net user",), _after_words(1) + "(?![/*])"),
    _Usage(("lftp",), _flag("-u") + r"""["']?[^\s,"']{1,256}+,"""),
    _Usage(("smbclient", "rpcclient"), _flag("-U|--user") + r"""["']?[^\s%"']{1,256}+%"""),
    _Usage(("sqlplus", "expdp", "impdp", "rman"), r"""\s["']?\w{1,80}+/(?=[^\s/]{1,200}+(?!\S))"""),
    _Usage(("convertto-securestring",), r"\A (?:-String )?(?!-)", "ConvertTo-SecureString"),
    _Usage(("identified",), r"(?i)\A(?: with \w{1,40}+)? by (?=[\x22']|\S{1,80};)", "(?i:identified)"),
)
KEYWORDS = (*(keyword for usage in _USAGES for keyword in usage.keywords), "-u ", "--user", "echo ", "printf ", "<<")

# A program's name, unless it is the value of an option that names a folder or a container.
_PROGRAM = r"(?<![\w.-])(?<!-C )(?<!--name )(?:{})(?:\.exe)?(?=\s)"
_REST_OF_COMMAND = r"""(?:"[^"\n]{0,1000}+"|'[^'\n]{0,1000}+'|\\\r?\n|[^\n;&|])*+"""
# `user:password` for any program, but not docker's `user:1000`, `root:root` or `$UID:$GID`, nor `date -u +%H:%M`.
_ANY_USER = r"""(?:^|\s)(?:-u|--user)[ =]["']?([^\s:"'+$][^\s:"']{0,256}+):(?!//|\d+(?![^\s"'])|\1(?![^\s"']))"""
_READS_A_PASSWORD = (
    r"--(?:password|passphrase|token|secret)-(?:stdin|fd)|--with-token|passwd\b|\bsudo(?: -\w+){0,4} -\w*S|\bkinit\b"
    r"|\bsecret (?:set|create|put)\b|\bsecrets (?:create|versions add)\b|\bvault login\b|\bcryptsetup\b|\bcargo login\b"
)
_PRINTS = (
    r"""\b(?:echo(?: -[neE]{1,3})?|printf(?: ["']?%s(?:\\n)?["']?)?) """
    r"""(?=(?:"[^"\n]{0,500}+"|'[^'\n]{0,500}+'|[^\s|]{1,500}+)"""
    r"[ \t]{0,20}+(?:\\\n\s{0,40}+)?\|(?!\|)\s{0,40}+(?P<reader>[^\n;&|]{1,300}+))"
)
_FEEDS = r"""<<<[ \t]{0,20}+|<<-?[ ]?["']?(\w{1,40}+)["']?\n(?=\S{1,500}+\n\s{0,40}+\1\b)"""


def find_in_commands(text: str, lowered: str) -> Iterator[SecretSpan]:
    """Yields the passwords that the commands in a text give to programs."""
    for usage in _USAGES:
        if holds_one_of(lowered, usage.keywords):
            for arguments in _arguments_of(usage.program or "|".join(usage.keywords), text):
                markers = compiled(usage.marker).finditer(text[arguments.start : arguments.end])
                yield from _values_at(text, (arguments.start + marker.end() for marker in markers))
    if "-u " in text or "--user" in text:
        yield from _values_at(text, (marker.end() for marker in compiled(_ANY_USER).finditer(text)))
    if "curl" in text and (" -b" in text or "--cookie" in text):
        for arguments in _arguments_of("curl", text):
            for flag in compiled(_flag("-b|--cookie")).finditer(text, *arguments):
                yield from layouts.cookies_at(text, flag.end())
    if holds_one_of(text, ("stdin", "-fd", "token", "passwd", "sudo", "kinit", "secret", "login", "cryptsetup")):
        yield from _values_at(text, _starts_of_input(text))


def _arguments_of(program: str, text: str) -> Iterator[SecretSpan]:
    """Yields what follows the program's name, up to the end of each command that has it."""
    position = 0
    while name := compiled(_PROGRAM.format(program)).search(text, position):
        rest = compiled(_REST_OF_COMMAND).match(text, name.end())
        assert rest is not None
        yield SecretSpan(*rest.span())
        position = rest.end()


def _starts_of_input(text: str) -> Iterator[int]:
    """Yields where each text starts that is piped or redirected into a program that reads a password."""
    if "|" in text and ("echo " in text or "printf " in text):
        for printing in compiled(_PRINTS).finditer(text):
            if _reads_a_password(printing["reader"]):
                yield printing.end()
    if "<<" in text:
        for feeding in compiled(_FEEDS).finditer(text):
            before = text[max(0, feeding.start() - 300) : feeding.start()]
            if _reads_a_password(compiled(r"[\n;&|]").split(before)[-1]):
                yield feeding.end()


def _reads_a_password(command: str) -> bool:
    # What `sudo -S sh` is given may be a script.
    is_a_shell = command.rstrip(" \"'").endswith((" sh", " bash", " zsh", "/sh", "/bash", " -s", " -i"))
    return not is_a_shell and compiled(_READS_A_PASSWORD).search(command) is not None


def _values_at(text: str, starts: Iterator[int]) -> Iterator[SecretSpan]:
    hidden_up_to = 0
    for start in sorted(starts):
        value = value_at(text, start) if start >= hidden_up_to else None
        if value is not None:
            value = to_its_end(text, value)
            hidden_up_to = value.end
            yield _to_closing_quote(text, value) if value.start == start else value


def _to_closing_quote(text: str, value: SecretSpan) -> SecretSpan:
    """Extends the password in `'user:password'`, whose quote was opened before the user's name."""
    opening = compiled(r"""\s(["'])[^\s"']*[:%,=]$""").search(text, max(0, value.start - 300), value.start)
    end = text.find(opening[1], value.start, value.start + 300) if opening else -1
    return (end > value.end and whole_value(text, value.start, end)) or value
