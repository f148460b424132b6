"""Finding sessions by their words, and reading them, wherever they lie: `search` and `show`."""
