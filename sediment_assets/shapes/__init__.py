"""How a record is declared, and how its table, its JSON and its validation follow from that."""
