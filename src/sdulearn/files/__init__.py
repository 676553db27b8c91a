"""Files that users keep."""
