"""Arguments, questions, and the human and JSON views."""
