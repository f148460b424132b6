"""The measurements of `memory report`."""
