"""The speed and memory targets: `python -m benchmarks.speed`."""
