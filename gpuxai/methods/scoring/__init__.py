"""Scorers, by scikit-learn's names, for many sets of predictions at once."""
