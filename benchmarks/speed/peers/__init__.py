"""The other programs' side of each benchmark. Nothing here imports bayesirt."""
