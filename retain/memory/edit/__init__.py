"""The edits that several commands share. Nothing here writes."""
