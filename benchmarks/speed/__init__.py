"""Time and memory, side by side with peers: `python -m benchmarks.speed`."""

import os

import sdulearn  # noqa: F401 (it sets how threads wait, before torch reads that)

# Some hosts pin OpenBLAS to an old kernel, which slows scikit-learn. NumPy reads these on import.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
