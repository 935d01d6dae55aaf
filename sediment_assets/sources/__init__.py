"""One reader per input format. Each turns the lines of a file into records for the fact tables."""
