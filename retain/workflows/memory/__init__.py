"""What each `retain memory` command does."""
