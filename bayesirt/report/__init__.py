"""A fit for people to read: one HTML file, or a summary for the terminal."""
