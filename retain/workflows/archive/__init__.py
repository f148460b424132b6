"""What each `retain archive` command does."""
