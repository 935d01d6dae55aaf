"""The evidence for each kind of mistaken edit."""
