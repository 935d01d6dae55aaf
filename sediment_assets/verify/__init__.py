"""Run a repository's own tests in a sandbox, and judge commits and patches by them."""
