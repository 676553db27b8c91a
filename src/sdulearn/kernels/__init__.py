"""Expansions: fitted functions with a value, an input gradient and a certificate."""
