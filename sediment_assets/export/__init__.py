"""From tables to files and to training jobs."""
