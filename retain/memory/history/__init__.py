"""Snapshots of stores, and what they show."""
