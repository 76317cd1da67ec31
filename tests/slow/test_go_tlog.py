"""An exported log, read by Go's own implementation of tiles."""

import os
import subprocess
from pathlib import Path

from project import CHECKOUT
from published_log import AUDIT, EXPORT, grow, publish
from services import lacking, program


def test_gos_tlog_proves_every_entry_from_the_tiles(project, tmp_path):
    if not Path("/usr/share/gocode/src/golang.org/x/mod/sumdb/tlog").is_dir():
        lacking("golang.org/x/mod is not installed")
    published = publish(project)
    offline = {"GOPATH": "/usr/share/gocode", "GO111MODULE": "off", "GOPROXY": "off", "CGO_ENABLED": "0"}
    source, reader = CHECKOUT / "tests/support/programs/readtiles.go", tmp_path / "readtiles"
    subprocess.run([program("go"), "build", "-o", reader, source], env=os.environ | offline, check=True)
    command = [reader, tmp_path / "public", published.json("trust export")["logs"][0]["checkpoint_key"]]
    for more in (0, 252, 444):
        grow(published, more)
        published.attest(EXPORT)
        assert int(subprocess.run(command, check=True, capture_output=True).stdout) == published.size()
    assert published.json(AUDIT)["size"] == 700
    tiles = sorted(str(path.relative_to(tmp_path / "public/tile")) for path in tmp_path.glob("public/tile/[01]/**/*"))
    assert tiles == ["0/000", "0/001", "0/002.p", "0/002.p/188", "1/000.p", "1/000.p/1", "1/000.p/2"]
