"""Training rows and files: pure functions of derived frames."""
