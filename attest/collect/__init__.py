"""One file per source of facts. A collector returns an observation; it never signs or stores."""
