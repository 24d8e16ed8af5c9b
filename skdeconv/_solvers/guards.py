"""Numbers that keep a division or a log defined, and are too small to change any other result."""

TINY = 1e-300  # beside values in any unit
NEGLIGIBLE = 1e-12  # beside values of about 1, where it also outweighs their rounding errors
