"""Harbor's Agent Trajectory Interchange Format, both ways."""
