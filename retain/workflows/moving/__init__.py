"""The parts of `retain move` and `retain recover`."""
