"""Joins the pure packages to the resources. Dagster and the command line both call it, and it imports neither."""
