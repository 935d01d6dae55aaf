"""Find secrets and names in text, and spare code. docs/concepts/redaction.md gives the rules."""
