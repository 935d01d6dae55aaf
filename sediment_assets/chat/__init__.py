"""Captured messages in the form that trainers read."""
