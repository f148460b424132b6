"""Stores: their notes, index, findings, history and recall."""
