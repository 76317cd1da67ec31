"""Other parties' attestations, SBOMs and VEX documents."""
