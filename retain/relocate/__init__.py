"""Notes and sessions following a project to a new path or a new machine: `move` and `recover`."""
