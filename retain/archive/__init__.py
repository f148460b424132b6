"""Runs and copies, the verified move, and the catalogue of each session's states."""
