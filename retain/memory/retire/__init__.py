"""Taking notes out of what loads, and bringing them back: `memory retire`."""
