"""What became of the work: pull requests, reverts and rewards."""
