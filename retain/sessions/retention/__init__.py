"""Cutoffs, decisions, plans and approvals. Nothing here reads the clock, or opens or changes a file.

The one look outside is at a project's name as the user wrote it: `~` is expanded, and links in its path are resolved.
"""
