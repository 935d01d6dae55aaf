"""Pure: what became of pull requests, which sessions worked on them, and the rewards that follow."""
