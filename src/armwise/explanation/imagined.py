"""Items that no caller offered, for what-if questions."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from armwise.features.items import Items, close_item

PROBED_FEATURES = 2_000  # of the context, and as many of the items


def imagined_items(described: Iterable[tuple[int, ArrayLike, ArrayLike]]) -> Items:
    """From each one's key, and its features' keys and values."""
    items = Items()
    for key, keys, values in described:
        start, listed = items.listed.count, items.listed
        listed.count += np.size(keys)
        for name, column in (("keys", keys), ("values", values)):
            listed.grow(name, listed.count)
            getattr(listed, name)[start : listed.count] = column
        close_item(items, key, start)
    return items
