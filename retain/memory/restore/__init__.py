"""Bringing lost text back from the history: `memory restore`."""
