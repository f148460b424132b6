"""What each `retain schedule` command does."""
