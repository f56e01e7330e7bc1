"""Files and frames to validated `Responses`; bundled data."""
