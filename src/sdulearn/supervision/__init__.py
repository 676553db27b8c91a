"""What is known about the rows: checked pairs, their folds, and a few labels."""
