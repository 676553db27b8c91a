"""From users' files to a task, and `TableClassifier`, which fits a raw table."""
