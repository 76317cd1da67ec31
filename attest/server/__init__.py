"""HTTP faces: parse, call, answer."""
