"""What is minimised, and how a model is scored without labels."""
