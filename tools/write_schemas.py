"""Writes the published JSON Schemas from attest's types. Usage: python tools/write_schemas.py DIRECTORY"""

import sys
from pathlib import Path

from attest.model.json_schemas import generate

if __name__ == "__main__":
    for file_name, content in generate().items():
        Path(sys.argv[1], file_name).write_text(content, encoding="utf-8")
