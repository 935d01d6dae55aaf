"""Find secrets and names in text, and spare code. docs/redaction.md gives the rules."""
