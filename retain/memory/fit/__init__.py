"""Working out the edits of `memory index --fit`. Nothing here writes."""
