"""Every shape, declared once: table schemas, JSON output and JSON Schema all come from these classes."""
