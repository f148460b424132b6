"""Files, locks, stored formats, units and the shell. Nothing here knows of an agent."""
