"""The facts' shapes, and the pure rules by which a record is validated, redacted and deduplicated."""
