"""Array mathematics: response curves, information, metrics, trait densities, simulation."""
