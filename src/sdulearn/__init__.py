"""Classifiers from similar pairs, dissimilar pairs and unlabeled rows.

The names here, in `sdulearn.attacks` and in `sdulearn.model_selection` are the public interface,
which docs/reference.md lists. Other modules may change.
"""

import os

import lazy_loader

# By default OpenMP's idle threads spin for long, which slows a fit severalfold if another program
# needs a core. A very short spin costs next to nothing. OpenMP reads these when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ.setdefault("GOMP_SPINCOUNT", "200")
# NumPy's OpenBLAS has threads of its own, which would spin on torch's cores for 2²⁶ cycles.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")

# __init__.pyi lists them. Each is imported on first use, so the command line starts without torch.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `from sdulearn import *` leaves out the subpackages, one of which would load Optuna.
__all__ = [name for name in _names if name not in ("attacks", "model_selection")]
