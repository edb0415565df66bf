"""Read other people's tables: their points, their columns and the answers in them."""
