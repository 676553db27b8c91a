"""Results side by side: which is best, and which differences are more than noise."""
