"""Files and differences in the working tree."""
