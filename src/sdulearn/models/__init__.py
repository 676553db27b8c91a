"""The estimators, the engines that fit them, and the table of methods."""
