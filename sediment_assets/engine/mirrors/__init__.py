"""Which mirrors make up each repository, and bringing them up to date."""
