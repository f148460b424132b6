"""What each `retain hooks` command does."""
