"""The engine of the pair likelihood, and its estimators. Start at `engine.KernelLearner`."""
