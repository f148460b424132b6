"""The names in an archive. They stand apart so that a search can look at it without loading the code that opens it."""

MARKER = "retain-archive.json"
RUNS, MANIFEST, JOURNAL = "runs", "manifest.json", "journal.jsonl"
COPIES, RECORD = "copies", "record.json"
HISTORY, PRUNED = "history", "pruned"
SET_ASIDE = "set-aside"  # what had to give way to a whole or a later file
