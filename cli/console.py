"""`colike console`."""
