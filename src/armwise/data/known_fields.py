"""What a model knows of its features, so that a new table's columns are read as the old ones were."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from armwise.features.encoder import Encoder
from armwise.features.keys import CONTEXT, FIELD_SHIFT, ITEM, KIND_BITS, NUMBER, TAG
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

        self.categories, self.numbers = fields(kinds == TAG), fields(kinds == NUMBER)  # a field may be both
        self.all = self.categories | self.numbers | fields(kinds > NUMBER)
        # Categories with a value such as the version 1.0, which is then no whole number that was saved as a float.
        self.versioned = fields(
            (kinds == TAG) & (names.text[ends - 2] == ord(".")) & (names.text[ends - 1] == ord("0"))
        )


class Known:
    """A copy of all that a model brings to a table; by default, nothing."""

    def __init__(self, encoder: Encoder | None = None, items: Mapping[Any, Any] | None = None) -> None:
        encoder = encoder or Encoder()
        self.categorical, self.items = list(encoder.categorical_names), items or {}
        self.context, self.of_items = KnownFields(encoder.names, CONTEXT), KnownFields(encoder.names, ITEM)
