"""All input and output: the lakehouse, input files, git mirrors, GitHub, databases and the memory store."""
