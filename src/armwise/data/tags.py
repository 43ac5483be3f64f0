"""Keys for categories that arrive as whole numbers."""

import numpy as np

from armwise.compiled.arrays import Ints
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_records


def tag_keys(field: str, numbers: Ints, encoder: Encoder) -> Ints:
    """The key of each number, as the context `{field: ["12", "7"]}` would get them."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return encode_records([{field: list(map(str, distinct.tolist()))}], encoder).context_keys[places]
