"""Public data sets, and pairs drawn from labelled rows."""
