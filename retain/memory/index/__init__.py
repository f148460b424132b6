"""The index: its pointers, how full it is, and `memory index`."""
