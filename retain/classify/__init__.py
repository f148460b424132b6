"""Policies, the protection floor and the scan."""
