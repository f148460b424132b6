"""Reading an index: its pointers, and how full it is."""
