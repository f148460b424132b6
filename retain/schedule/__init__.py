"""The system's own schedulers."""
