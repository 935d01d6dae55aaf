"""Runs declared tables on a snapshot, and publishes them. It imports neither Dagster nor a table."""
