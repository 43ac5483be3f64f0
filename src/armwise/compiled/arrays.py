"""Array annotations. Kernels and states take their compiled types from them.

A digit gives the number of dimensions; every array is C-contiguous. The element type is repeated for the compiler,
since how `NDArray` holds it differs between NumPy releases.
"""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = Annotated[NDArray[np.uint8], np.uint8, 1]
Ints: TypeAlias = Annotated[NDArray[np.int64], np.int64, 1]
Ints2: TypeAlias = Annotated[NDArray[np.int64], np.int64, 2]
SmallInts: TypeAlias = Annotated[NDArray[np.int32], np.int32, 1]
SmallInts2: TypeAlias = Annotated[NDArray[np.int32], np.int32, 2]
Floats: TypeAlias = Annotated[NDArray[np.float64], np.float64, 1]
Floats2: TypeAlias = Annotated[NDArray[np.float64], np.float64, 2]
Floats3: TypeAlias = Annotated[NDArray[np.float64], np.float64, 3]
Singles: TypeAlias = Annotated[NDArray[np.float32], np.float32, 1]
Singles2: TypeAlias = Annotated[NDArray[np.float32], np.float32, 2]
Singles3: TypeAlias = Annotated[NDArray[np.float32], np.float32, 3]
