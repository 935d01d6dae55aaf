"""A synthetic organisation to try the product on."""
