"""Markdown, and the words of a text."""
