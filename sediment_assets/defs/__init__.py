"""Dagster wiring: assets, jobs and the instance."""
