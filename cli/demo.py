"""`colike demo`."""
