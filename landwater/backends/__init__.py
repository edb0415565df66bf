"""Who answers: a question and points in, rows out."""
