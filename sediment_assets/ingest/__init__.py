"""From files, clones, GitHub and databases into the fact tables."""
