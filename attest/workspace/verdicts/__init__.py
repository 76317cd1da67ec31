"""Makes, explains and replays verdicts."""
