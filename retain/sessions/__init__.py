"""An agent's folder: its policy, the floor, the scan, and the sessions that it has."""
