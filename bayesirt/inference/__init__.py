"""From a log density to draws: mode, curvature, samplers, survey adjustment, convergence."""
