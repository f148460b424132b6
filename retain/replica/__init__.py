"""The whole archive, duplicated through the user's own rclone: `archive push`."""
