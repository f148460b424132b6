"""All that retain knows of Markdown."""
