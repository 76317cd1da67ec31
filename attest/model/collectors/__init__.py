"""Each collector's parameters, as evidence records them."""
