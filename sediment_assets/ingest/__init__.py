"""From records to rows of the fact tables: validation, redaction, shared text and deduplication."""
