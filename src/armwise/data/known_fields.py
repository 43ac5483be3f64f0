"""What a model knows of its features, so that a new table's columns are read as the old ones were."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from armwise.features.encoder import Encoder, in_context
from armwise.features.frames import WHOLE_CONTEXT
from armwise.features.keys import CONTEXT, ELEMENT, ITEM, KIND_BITS, NUMBER, TAG
from armwise.features.names import CUT, Names


class Fields(dict[str, None]):
    """Names in order. Of one that was too long to keep, only the beginning is known."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        names = list(filter(None, names))
        self.beginnings = tuple(name.removesuffix(CUT) for name in names if name.endswith(CUT))
        super().__init__(dict.fromkeys(name for name in names if not name.endswith(CUT)))

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(name) or name.startswith(self.beginnings)


class KnownFields:
    """The fields of one side: the context or the items."""

    def __init__(self, names: Names, side: int) -> None:
        keys, ends = names.table.keys[: names.table.rows], names.ends[: names.table.rows]
        kinds = np.where(keys & ITEM == side, keys & KIND_BITS, -1)
        categories, numbers, vectors = (names.fields_among(kinds == kind).values() for kind in (TAG, NUMBER, ELEMENT))
        self.categories, self.numbers = Fields(categories), Fields(numbers)  # a field may be both
        self.all = Fields([*categories, *numbers, *vectors])
        self.roots = {field.partition(".")[0] for field in (*self.all, *self.all.beginnings)}
        # Categories with a value such as the version 1.0, which is then no whole number that was saved as a float.
        is_version = (kinds == TAG) & (names.text[ends - 2] == ord(".")) & (names.text[ends - 1] == ord("0"))
        self.versioned = Fields(names.fields_among(is_version).values())

    def holds(self, column: str) -> bool:
        """Whether a column is a field, or has some nested in it."""
        return column in self.all or column in self.roots

    def claims(self, columns: Collection[str]) -> set[str]:
        """The columns that are context whatever their names. With a column of whole contexts, it is all in there."""
        return set() if WHOLE_CONTEXT in columns else {name for name in columns if name in self.all}


class Known:
    """A copy of all that a model brings to a table; by default, nothing."""

    def __init__(self, encoder: Encoder | None = None, items: Mapping[Any, Any] | None = None) -> None:
        encoder = encoder or Encoder()
        self.categorical, self.items = list(encoder.categorical_names), items or {}
        self.left_out = list(encoder.left_out)
        self.context, self.of_items = KnownFields(encoder.names, CONTEXT), KnownFields(encoder.names, ITEM)
        self.spellings = {*self.context.all, *self.context.roots, *self.left_out, *in_context(self.categorical)}
