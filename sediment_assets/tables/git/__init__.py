"""What happened in a repository."""
