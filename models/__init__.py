"""The maths of recommending: matrices in, scores out. Users and items are indexes, and nothing does I/O."""
