"""Volumes, runs, the verified move and the way back."""
