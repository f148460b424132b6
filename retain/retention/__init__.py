"""Cutoffs, decisions, plans and approvals. Nothing here touches a file."""
