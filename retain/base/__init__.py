"""Files, locks, stored formats, units, the shell and text. Nothing here knows of an agent."""
