"""collect, and its kinds."""

import sys
from typing import Any

import click
from msgspec import structs

from attest.cli import options, output
from attest.cli.commands.capture import site_for
from attest.cli.fast_path import announce
from attest.collect.command.process import sink_to
from attest.workspace.capture import commands as gathering
from attest.workspace.capture.signer import CaptureOptions

_reading_back = options.several(
    click.option("--wait", metavar="DURATION", help="Try again for this long, such as 2m, until `expect` holds."),
    options.single("--expect", metavar="CEL", help="A condition of your own. It refutes if it does not come to hold."),
    click.option("--timeout", metavar="DURATION", help="The limit for one attempt."),
    options.capturing("harness"),
)
_bearer = click.option("--bearer-env", metavar="VARIABLE", help="The variable that holds a bearer token.")
_basic = click.option("--basic-env", metavar="VARIABLE", help="The variable that holds USER:PASSWORD.")
_ca_file = click.option("--ca-file", metavar="FILE", help="Trust these certificates in place of the system's.")
_max_size = click.option("--max-size", metavar="SIZE", help="The most to read, such as 500MB.")


@click.group("collect")
def collect_command() -> None:
    """Log what is on disk, or what a real system says.

    Exits 0 once the item is logged, whether it supports or refutes. A collector that the contract names takes
    its other settings from there.

    \b
    Example:
      attest collect http https://shop.example/version --scope environment=production --wait 2m
    """


@collect_command.command("report")
@click.argument("path", nargs=-1, required=True, metavar="FILE...")
@options.several(options.fail_on, options.capturing("harness"))
def report_command(**given: Any) -> None:
    """Log test reports or scans that are already on disk.

    Reads JUnit, TAP, CTRF, SARIF and Playwright's JSON, by content. Several files, or globs, add up. attest
    did not see them written, so they count one level below the signer's role; `attest run --report` does
    not have that limit.

    \b
    Example:
      attest collect report build/test-results/*.xml
    """
    _collect("report", given)


@collect_command.command("diff")
@click.option("--base", metavar="REV", default="HEAD", help="Compare with where this work left REV. [default: HEAD]")
@options.capturing("harness")
def diff_command(**given: Any) -> None:
    """Log what has changed, untracked files included.

    \b
    Example:
      attest collect diff --base origin/main
    """
    _collect("diff", given)


@collect_command.command("file")
@click.argument("path")
@options.capturing("harness")
def file_command(**given: Any) -> None:
    """Log a file's digest.

    The item is about the file and about the subject. It does not say where the file came from; for that,
    build it under `attest run --output`.

    \b
    Example:
      attest collect file dist/shop.tar.gz --claim built
    """
    _collect("file", given)


@collect_command.command("screenshot")
@click.argument("path", metavar="FILE")
@options.capturing("harness")
def screenshot_command(**given: Any) -> None:
    """Log a PNG, JPEG or WebP picture.

    attest did not see it taken, so it counts one level below the signer's role.

    \b
    Example:
      attest collect screenshot checkout.png --claim works
    """
    _collect("screenshot", given)


@collect_command.command("attestation")
@click.argument("path", metavar="FILE")
@options.capturing("harness")
def attestation_command(**given: Any) -> None:
    """Log another party's attestations about the subject.

    Reads DSSE, .intoto.jsonl, Sigstore bundles, npm and PEP 740 provenance, and witness collections. One about
    something else is refused. Whether its issuer is trusted is decided at each verdict, from the original.

    \b
    Example:
      attest collect attestation shop.intoto.jsonl --subject shop.tar.gz
    """
    _collect("attestation", given)


@collect_command.command("sbom")
@click.argument("path", metavar="FILE")
@options.capturing("harness")
def sbom_command(**given: Any) -> None:
    """Log a CycloneDX or SPDX document.

    The facts are components, purls, packages and licenses. A contract bans a package, in an SBOM of any size,
    with !("pkg:npm/name" in facts.packages). Like a report on disk, it counts one level below the signer's role.

    \b
    Example:
      attest collect sbom sbom.cdx.json --subject shop.tar.gz
    """
    _collect("sbom", given)


@collect_command.command("vex")
@click.argument("path", metavar="FILE")
@click.option("--product", metavar="ID", help="Only the statements about this product, such as a purl.")
@options.several(options.fail_on, options.capturing("harness"))
def vex_command(**given: Any) -> None:
    """Log an OpenVEX document.

    The facts are status_by_vulnerability, cleared and open. `affected` refutes, and with --fail-on warning so
    does `under_investigation`. Like a report on disk, it counts one level below the signer's role.

    \b
    Example:
      attest collect vex shop.openvex.json --subject shop.tar.gz
    """
    _collect("vex", given)


@collect_command.command("trace")
@click.argument("path", metavar="FILE")
@click.option("--index", metavar="N", type=click.IntRange(0), help="Which of the file's conversations, from 0.")
@options.capturing("harness")
def trace_command(**given: Any) -> None:
    """Log the tool calls in an agent's trace.

    Reads OpenTelemetry and OpenInference spans, the OpenAI Agents SDK, Claude Code, Codex, OpenAI chat messages
    and SWE-agent, by content. Prompts and reasoning are dropped. Like a report on disk, it counts one level below
    the signer's role.

    \b
    Example:
      attest collect trace session.jsonl --run nightly-7
    """
    _collect("trace", given)


@collect_command.command("span")
@click.argument("path", metavar="SOURCE")
@options.single("--quote", metavar="TEXT", required=True, help="The words, as the source has them.")
@options.single("--locator", metavar="WHERE", help="For a quote that stands twice: 'page 2', 'line 14', 'match 2'.")
@options.single("--ref", metavar="TEXT", help="The source's lasting name, such as its URL. [default: its path]")
@click.option("--refutes", is_flag=True, help="The quote speaks against the claim.")
@options.several(options.edition, options.capturing("harness"))
def span_command(**given: Any) -> None:
    """Find a quote in a text, Markdown, HTML or PDF file, and log where it stands.

    A quote that is not there is exit 2, with the nearest passage. A --scope is the source's permission: only
    an asker who states it is served.

    \b
    Example:
      attest collect span policy.pdf --quote 'Free cancellation within 24 hours' --subject answer.md --claim s1
    """
    _collect("span", given)


@collect_command.command("changes")
@options.several(options.claim, options.scope, options.run, options.signer("harness"), options.as_json)
def changes_command(as_json: bool, **asked: Any) -> None:
    """Log what has changed since a run began.

    `check` does this itself where the contract has a rule on paths.

    \b
    Example:
      attest collect changes --run nightly-7
    """
    from attest.workspace.capture.runs import log_changes

    request = CaptureOptions(**asked)
    announce(log_changes(options.open_site(), request), request, as_json)


def _headers(_: click.Context, __: click.Parameter, lines: tuple[str, ...]) -> dict[str, str]:
    if not all(":" in each for each in lines):
        raise click.BadParameter("write it as 'NAME: VALUE'")
    return {name.strip(): value.strip() for name, _, value in (each.partition(":") for each in lines)}


@collect_command.command("http")
@click.argument("url")
@click.option("--header", "headers", metavar="'NAME: VALUE'", multiple=True, callback=_headers, help="Send a header.")
@click.option(
    "--header-env", metavar="NAME=VARIABLE", multiple=True, callback=options.pairs, help="Send a secret header."
)
@options.several(_bearer, _basic)
@click.option("--keep-header", "keep_headers", metavar="NAME", multiple=True, help="Make a reply's header a fact.")
@click.option("--expect-status", metavar="N", type=int, help="The status that supports. [default: any 2xx]")
@options.several(_ca_file, _max_size, _reading_back)
def http_command(**given: Any) -> None:
    """Log what a URL serves.

    The facts are status, headers, json or text, body_sha256, url and tls_sha256. An error status, a refused
    connection or a timeout refutes. Credentials are never stored, nor sent on to another host.

    \b
    Example:
      attest collect http https://shop.example/version --expect 'facts.json.version == "2.1"' --wait 2m
    """
    _collect("http", given)


@collect_command.command("sql")
@click.argument("query")
@click.option("--database", metavar="FILE|URL", help="An SQLite file, or a postgresql:// URL.")
@click.option("--database-env", metavar="VARIABLE", help="The variable that holds one.")
@click.option("--password-env", metavar="VARIABLE", help="The variable that holds the password.")
@click.option("--param", "params", metavar="NAME=VALUE", multiple=True, callback=options.pairs, help="Fills :NAME.")
@_reading_back
def sql_command(**given: Any) -> None:
    """Log the rows of one read-only query.

    The facts are rows and count. No rows is an answer too, so say what you expect.

    \b
    Example:
      attest collect sql 'SELECT * FROM paid WHERE id = :id' --param id=7 --database a.db --expect 'facts.count == 1'
    """
    _collect("sql", given)


@collect_command.command("object")
@click.argument("url", metavar="s3://BUCKET/KEY")
@click.option("--endpoint", metavar="URL", help="An S3-compatible store. [default: AWS_ENDPOINT_URL, else AWS]")
@click.option("--region", metavar="REGION", help="[default: AWS_REGION, else us-east-1]")
@options.several(_ca_file, _max_size, _reading_back)
def object_command(**given: Any) -> None:
    """Read an object back from a store, and log its digest.

    The facts are sha256 and size. Credentials come from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and
    AWS_SESSION_TOKEN.

    \b
    Example:
      attest collect object s3://releases/shop.tar --subject shop.tar --expect 'facts.sha256 == subject.sha256'
    """
    _collect("object", given)


@collect_command.command("oci")
@click.argument("image", metavar="REGISTRY/REPOSITORY:TAG")
@options.several(_basic, _bearer, _ca_file, _reading_back)
def oci_command(**given: Any) -> None:
    """Resolve an image's tag to its digest.

    The facts are digest, sha256 and platforms. A registry on loopback is asked over plain HTTP, unless the
    name starts with https://.

    \b
    Example:
      attest collect oci registry.example/shop:2.1 --subject digest:image.txt --expect 'facts.sha256 == subject.sha256'
    """
    _collect("oci", given)


@collect_command.command("contract")
@click.option("--claim", metavar="ID", multiple=True, help="Only this claim's collectors. Repeatable.")
@options.several(options.gate, options.isolating, options.subject, options.scope, options.run)
@options.several(options.signer("harness"), options.contract, options.out, options.as_json)
def contract_command(gate: str | None, isolated: bool, no_sandbox: bool, as_json: bool, **asked: Any) -> None:
    """Run the contract's collectors, without a verdict.

    For a CI job that has no log. It exits 0 even if an item refutes: the job that imports them is the gate.

    \b
    Example:
      attest collect contract --claim built --claim tested --isolated --as ci --out build.json
    """
    from attest.workspace.verdicts.check import CheckOptions, collect_contract

    request, echo = CaptureOptions(**asked), (sink_to(sys.stderr), sink_to(sys.stderr))
    items = collect_contract(site_for(request), request, gate, CheckOptions(isolated, not no_sandbox, echo=echo))
    if as_json:
        output.say_json({"items": [each.to_dict() for each in items]})
    for each in () if as_json else items:
        output.say(each.id)


def _collect(kind: str, given: dict[str, Any]) -> None:
    as_json = given.pop("as_json")
    request = CaptureOptions(
        **{each.name: given.pop(each.name) for each in structs.fields(CaptureOptions) if each.name in given}
    )
    parameters = {name: value for name, value in given.items() if value not in ((), {})}
    announce(gathering.collect(site_for(request), request, kind, parameters), request, as_json)
