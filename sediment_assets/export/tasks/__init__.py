"""Verified tasks for harnesses that run them in containers: Harbor, and SWE-bench's."""
