"""Checking a model: predictive checks, LOO, prior sensitivity and empirical Bayes."""
