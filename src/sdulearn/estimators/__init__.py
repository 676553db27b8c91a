"""scikit-learn estimators: thin layers over the solvers."""
