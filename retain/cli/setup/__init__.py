"""The steps of `retain init`, and the questions that lead through them."""
