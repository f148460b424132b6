"""What a session of Claude Code loads at its start."""
