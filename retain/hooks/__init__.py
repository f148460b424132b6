"""What the client calls. Each module loads only when its event needs it."""
