"""Which commands are checks, and what their output says."""
