"""Generates the JSON Schemas and the reference pages."""
