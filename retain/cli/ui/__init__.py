"""Options, pages, questions and progress bars."""
