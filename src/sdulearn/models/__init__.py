"""The estimators, and the engines that fit them."""
