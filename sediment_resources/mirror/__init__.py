"""Bare copies of repositories, and batched reading from them."""
