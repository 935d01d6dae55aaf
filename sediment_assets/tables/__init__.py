"""Every derived and training table, one module each. Modules in here are found without being listed."""
