"""Training rows in the forms of particular trainers and harnesses."""
