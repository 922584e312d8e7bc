"""A frozen model's outputs, kept on disk so that each is computed once."""

import pickle
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from tqdm import tqdm

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_CHUNK = 256


class Memo(Generic[Key, Value]):
    def __init__(self, compute: Callable[[Sequence[Key]], Sequence[Value]], path: Path) -> None:
        self._compute = compute
        self._path = path
        self._known: dict[Key, Value] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            whole = file.seek(0)
            try:
                while True:
                    self._known.update(pickle.load(file))
                    whole = file.tell()
            except (EOFError, pickle.UnpicklingError):
                file.truncate(whole)  # An interruption may have left half of a record.

    def __call__(self, keys: Sequence[Key]) -> list[Value]:
        missing = [key for key in dict.fromkeys(keys) if key not in self._known]
        for start in tqdm(
            range(0, len(missing), _CHUNK), self._path.stem, disable=len(missing) <= _CHUNK, mininterval=5
        ):
            chunk = missing[start : start + _CHUNK]
            found = dict(zip(chunk, self._compute(chunk), strict=True))
            with self._path.open("ab") as file:
                pickle.dump(found, file)
            self._known.update(found)
        return [self._known[key] for key in keys]
