"""Which edit became which lines, and how long they lasted."""
