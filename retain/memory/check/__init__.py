"""The rules of `memory check`."""
