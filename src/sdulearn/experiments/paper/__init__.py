"""The reproduction of the paper: its settings, its two experiments on digits, and its page."""
