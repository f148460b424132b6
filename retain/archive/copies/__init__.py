"""The archive's duplicates of files that are still in place, or were until something else deleted them."""
