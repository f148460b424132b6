"""Sending the archive to its replica, taking from the replica, and fetching it."""
