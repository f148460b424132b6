"""The replica: the archive, duplicated through the user's own rclone."""
