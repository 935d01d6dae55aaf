"""Training rows in the forms that particular trainers, hosts and harnesses read."""
