"""Session rewards in a memory store, and search that is weighted by them."""
