"""The objects of one kind."""

from collections.abc import Iterable, Iterator, KeysView
from typing import Any, Generic, cast

from webhook.model.meta import T
from webhook.state.index import Index, S, Structure


class Store(Generic[T]):
    """The objects of one kind. An index is built when first asked for, and kept current from then on."""

    def __init__(self, objects: Iterable[T] = ()) -> None:
        self._objects = {obj.key: obj for obj in objects}
        self._indexes: dict[Index[T, Any], Structure] = {}
        self.unreadable = {key for key, obj in self._objects.items() if obj.unreadable}

    def __iter__(self) -> Iterator[T]:
        return iter(self._objects.values())

    def __len__(self) -> int:
        return len(self._objects)

    def __getitem__(self, key: str) -> T:
        return self._objects[key]

    def keys(self) -> KeysView[str]:
        return self._objects.keys()

    def as_dict(self) -> dict[str, T]:
        return self._objects.copy()

    def get(self, key: str) -> T | None:
        return self._objects.get(key)

    def put(self, obj: T) -> T | None:
        """Returns the object that it replaces."""
        key = obj.key
        # Worked out first, so that a failure leaves the store as it was.
        filing = [(structure, set(index.values(obj))) for index, structure in self._indexes.items()]
        old = self.remove(key)
        self._objects[key] = obj
        if obj.unreadable:
            self.unreadable.add(key)
        for structure, values in filing:
            for value in values:
                structure.add(value, key)
        return old

    def remove(self, key: str) -> T | None:
        old = self._objects.pop(key, None)
        if old is not None:
            self.unreadable.discard(key)
            for index, structure in self._indexes.items():
                for value in set(index.values(old)):
                    structure.remove(value, key)
        return old

    def index(self, index: Index[T, S]) -> S:
        if index not in self._indexes:
            structure = index.structure()
            for key, obj in self._objects.items():
                for value in set(index.values(obj)):
                    structure.add(value, key)
            self._indexes[index] = structure
        return cast(S, self._indexes[index])

    def blank(self) -> "Store[T]":
        """An empty store with the same indexes, to be filled a page at a time."""
        store: Store[T] = Store()
        for index in self._indexes:
            store.index(index)
        return store
