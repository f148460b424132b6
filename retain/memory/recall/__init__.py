"""Finding the notes that bear on a text."""
