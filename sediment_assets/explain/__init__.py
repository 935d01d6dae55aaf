"""Show a table, and say why its rows are what they are."""
