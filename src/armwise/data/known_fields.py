"""What a model knows of its features, so that a new table's columns are read as the old ones were."""

import re

import numpy as np

from armwise.features.keys import FIELD_SHIFT, ITEM, KIND_BITS, NUMBER, TAG
from armwise.features.names import Names

_VALUE = re.compile(r"(?s)=.*|\[\d+\]$")  # what follows the field in a feature's name


class KnownFields:
    """The fields of one side: the context or the items."""

    def __init__(self, names: Names, side: int) -> None:
        keys, ends = names.table.keys[: names.table.rows], names.ends[: names.table.rows]
        kinds = np.where(keys & ITEM == side, keys & KIND_BITS, -1)

        def fields(chosen: np.ndarray) -> dict[str, None]:
            firsts = np.sort(np.unique(keys[chosen] >> FIELD_SHIFT, return_index=True)[1])
            named = ((names.name(key), key & KIND_BITS == TAG) for key in keys[chosen][firsts].tolist())
            found = (_VALUE.sub("", name) for name, is_tag in named if "=" in name or not is_tag)
            return dict.fromkeys(filter(None, found))

        self.categories, numbers = fields(kinds == TAG), fields(kinds == NUMBER)
        self.numbers = [field for field in numbers if field not in self.categories]
        self.all = self.categories | numbers | fields(kinds > NUMBER)
        # Categories with a value such as the version 1.0, which is then no whole number that was saved as a float.
        self.versioned = fields(
            (kinds == TAG) & (names.text[ends - 2] == ord(".")) & (names.text[ends - 1] == ord("0"))
        )
