"""Names for the kinds of NumPy array. They are apart so that their users need not load torch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = Any
"""An (n_rows, n_features) NumPy array, or a SciPy matrix in CSR form."""
Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
Positions = NDArray[np.int64]
"""Positions of rows in `X`."""
