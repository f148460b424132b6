"""Markdown, and the words and lines of a text."""
