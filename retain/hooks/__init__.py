"""What the client calls, and the commands that install it. Each module loads only when its event needs it."""
