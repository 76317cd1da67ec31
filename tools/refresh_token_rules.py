"""Writes attest/collect/redact/gitleaks/ again from a release of gitleaks.

    git clone https://github.com/gitleaks/gitleaks /tmp/gitleaks
    python tools/refresh_token_rules.py /tmp/gitleaks v8.30.1

It takes the rules that know a token by its own text, and rewrites them from Go's syntax into Python's. It takes no
allowlist, since those quote sample keys.
"""

import argparse
import json
import re
import subprocess
import tomllib
from pathlib import Path

TARGET = Path(__file__).parent.parent / "attest/collect/redact/gitleaks"

# A rule with this in it knows a value by the name before it, which settings.py does for every name.
ASSIGNMENT = r"(?:=|>|:{1,3}=|\|\||:|=>|\?=|,)"
# gitleaks wants a quote or a space after a token, and so would miss one before `<`, `&` or a comma.
THEIR_END = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
OUR_END = "(?![A-Za-z0-9])"
LEFT_OUT = {
    "aws-amazon-bedrock-api-key-short-lived": "matches the prefix alone; shapes.py has the whole",
    "curl-auth-header": "backtracks; settings.py has it",
    "curl-auth-user": "backtracks; commands.py has it",
    "flutterwave-public-key": "is no secret",
    "jwt": "backtracks; shapes.py has it",
    "jwt-base64": "its group is not the token; shapes.py has it",
    "private-key": "would swallow commands; private_keys.py has it",
    "sourcegraph-access-token": "matches every commit id; shapes.py has the prefixed form",
}
# An escape, a class, a flag, or any one character.
PIECE = r"\\.|\[(?:\\.|[^\]])+\]|\(\?i\)|."


def in_python_syntax(pattern: str) -> str:
    """Rewrites a Go pattern. There, `(?i)` may stand anywhere, and holds until its group ends."""
    pattern = pattern.replace(THEIR_END, OUR_END).replace("[[:alnum:]]", "[A-Za-z0-9]").replace(r"\z", r"\Z")
    written = []
    # For each open group, how many groups were opened in it to stand for a flag.
    flag_groups = [0]
    for piece in re.findall(PIECE, pattern):
        if piece == "(?i)":
            flag_groups[-1] += 1
            piece = "(?i:"
        elif piece == "(":
            flag_groups.append(0)
        elif piece == ")":
            piece += ")" * flag_groups.pop()
        elif piece == "|" and flag_groups[-1]:
            raise ValueError(f"cannot rewrite a flag that spans alternatives: {pattern}")
        written.append(piece)
    return "".join(written) + ")" * flag_groups.pop()


def token_rules(config: str) -> list[dict[str, object]]:
    """Returns the rules to keep, each with the number of the group that is the token."""
    kept = []
    for rule in tomllib.loads(config)["rules"]:
        if rule["id"] in LEFT_OUT or "path" in rule or ASSIGNMENT in rule["regex"]:
            continue
        pattern = in_python_syntax(rule["regex"])
        # A first group that is repeated is only a part of the token.
        has_token_group = re.compile(pattern).groups > 0 and not re.search(r"\)\{\d", rule["regex"])
        group = rule.get("secretGroup", int(has_token_group))
        kept.append({"id": rule["id"], "keywords": rule["keywords"], "pattern": pattern, "group": group})
    return kept


def main() -> None:
    """Writes the rules and their licence."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", help="a clone of gitleaks")
    parser.add_argument("tag", help="the release to take")
    asked = parser.parse_args()

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", asked.clone, *arguments], text=True)

    rules = token_rules(git("show", f"{asked.tag}:config/gitleaks.toml"))
    commit = git("rev-parse", f"{asked.tag}^{{commit}}").strip()
    source = f"https://github.com/gitleaks/gitleaks {asked.tag} ({commit}), config/gitleaks.toml, MIT licence"
    lines = ",\n".join(map(json.dumps, rules))
    (TARGET / "rules.json").write_text(f'{{"source": {json.dumps(source)}, "rules": [\n{lines}\n]}}\n')
    (TARGET / "LICENSE").write_text(git("show", f"{asked.tag}:LICENSE"))
    print(f"wrote {len(rules)} rules")


if __name__ == "__main__":
    main()
