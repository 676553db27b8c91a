"""The experiment workflow behind `dvc repro`."""
