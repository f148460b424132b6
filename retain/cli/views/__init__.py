"""The views that several commands share."""
