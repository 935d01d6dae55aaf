"""The stored facts, messages and policies, and the migrations of their format."""
