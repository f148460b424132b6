"""Working out the edits of `memory index`, `restore` and `retire`. Nothing here writes."""
