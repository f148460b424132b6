"""Unattended runs, through the system's own schedulers."""
