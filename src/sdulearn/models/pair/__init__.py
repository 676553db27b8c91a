"""The engine of the pair likelihood, for any number of classes. `engine.fit` is the way in."""
