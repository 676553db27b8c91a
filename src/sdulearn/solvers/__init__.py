"""Solvers. Each takes a table and an objective, and knows nothing of scikit-learn."""
