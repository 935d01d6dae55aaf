"""What a quarantine hides beside the facts that it names, and where those facts have gone."""
