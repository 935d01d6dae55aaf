"""Search a build's sessions and rows, and read them: in a browser or in a terminal. Nothing here writes."""
