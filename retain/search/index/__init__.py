"""The index of sessions: what it holds, and how it follows the files."""
