"""How good a model is: with labels, under attack, and from held-out pairs alone."""
