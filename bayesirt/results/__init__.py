"""What a fit gives: tables, scores, and its file."""
