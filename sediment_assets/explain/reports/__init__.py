"""Reports on a build."""
