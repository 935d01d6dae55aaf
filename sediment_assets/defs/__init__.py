"""Dagster wiring: assets, checks, jobs, sensors, the executor and the instance."""
