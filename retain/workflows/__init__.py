"""What each command does, from start to finish. Nothing here prints."""
