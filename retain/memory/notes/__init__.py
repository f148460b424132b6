"""A store's files, and the names that lead to them."""
