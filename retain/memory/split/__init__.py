"""Cutting one large Markdown file into a router and its successors."""
