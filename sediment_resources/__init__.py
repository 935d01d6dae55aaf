"""All input and output: the lakehouse, input files and git mirrors."""
