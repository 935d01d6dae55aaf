"""From a build's rows to Delta tables, `current/` and the log of builds; and removing them again."""
