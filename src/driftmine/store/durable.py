"""Opening, saving, committing and pickling, for every class that can live in a store."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import polars as pl

from driftmine.core.errors import DriftmineError, option, quote
from driftmine.store.file import StoreFile, StorePath
from driftmine.store.parts import Contents, decode, encode, new_name


class Durable(ABC):
    """The base of `BasketHistory` and `EventWindow`: all that they share about being stored.

    A subclass calls `super().__init__()`, names its `_kind`, and gives `_settings`, `_dump` and
    `_load`. It makes each change inside `with self.transaction():`, and calls `_refresh()` before
    it answers. In memory a change must be atomic by itself; where `_file` is `None`, a hot path
    may skip the transaction.
    """

    _kind: ClassVar[str]

    def __init__(self) -> None:
        self._file: StoreFile | None = None
        self._read_only = False
        self._marks: dict[str, Any] = {}
        self._mutex = threading.RLock()
        self._changing = False

    @property
    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values that are equal if they mean the same."""

    @abstractmethod
    def _dump(self) -> Contents:
        """All that it holds. Called at each commit, so it should not touch unchanged parts."""

    @abstractmethod
    def _load(self, contents: Contents) -> None:
        """Hold `contents` in place of what it holds. Parts known by name need not be loaded."""

    @classmethod
    def open(
        cls, path: StorePath, *, create: bool = True, read_only: bool = False, **settings: Any
    ) -> Self:
        """Open a store, or create it. Each update is then committed before it returns.

        Stored settings are used, and different ones refused. Queries see what another process
        commits. The first update makes this object the store's one writer until it is closed.
        """
        create = create and not read_only
        if create and not Path(path).expanduser().exists():
            cls(**settings)  # bad settings must leave no file behind
        file = StoreFile(path, create=create)
        try:
            if file.kind is None:
                cls(**settings)._write(file)
                file.stop_writing()
            cls._check_kind(file)
            with file.reading() as contents:
                model = cls(**contents.state["settings"])
                model._check_settings(cls(**model._settings | settings), "The store")
                model._take(contents)
        except BaseException:
            file.close()
            raise
        model._file, model._read_only = file, read_only
        return model

    def save(self, path: StorePath) -> None:
        """Write a store, in place of any that is there. Any other file is left alone."""
        with self._mutex:
            self._refresh()
            if self._file and Path(path).expanduser().resolve() == self._file.path.resolve():
                return
            with closing(StoreFile(path, create=True)) as file:
                self._check_kind(file)
                self._write(file)

    def close(self) -> None:
        """Let go of the store. What was loaded can still be queried, but not updated."""
        with self._mutex:
            if self._file is not None:
                self._file.close()

    @property
    def marks(self) -> Mapping[str, Any]:
        """What `transaction` has noted beside the data."""
        with self._mutex:
            self._refresh()
            return dict(self._marks)

    @property
    def revision(self) -> int | None:
        """A number that changes with each commit to its store, by any process."""
        with self._mutex:
            self._refresh()
            return self._file.seen if self._file else None

    @contextmanager
    def transaction(self) -> Iterator[dict[str, Any]]:
        """Commit the updates inside together, or on any error none of them.

        It yields the marks: notes, such as a position in a source, that are committed with the
        data. Each is a JSON value or a Polars table. Without a store, updates are not undone.
        """
        with self._mutex:
            if self._changing:
                yield self._marks
                return
            file = self._writable_file()
            before = dict(self._marks)
            try:
                self._changing = True
                yield self._marks
                if file is not None:
                    file.commit(self._kind, self._contents())
            except BaseException:
                self._marks = before
                if file is not None:
                    file.forget()  # the next use loads the last commit
                raise
            finally:
                self._changing = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """A pickle is a copy in memory: it does not write to the store."""
        with self._mutex:
            self._refresh()
            state, parts = self._contents()
            return state, {name: encode(part()) for name, part in parts.items()}

    def __setstate__(self, pickled: tuple[dict[str, Any], dict[str, bytes]]) -> None:
        state, encoded = pickled
        type(self).__init__(self, **state["settings"])
        self._take(Contents(state, {name: partial(decode, data) for name, data in encoded.items()}))

    def _refresh(self) -> None:
        """Catch up with the store. It costs microseconds when nothing is new."""
        with self._mutex:
            file = self._file
            if file is not None and file.close.alive and not self._changing and file.changed():
                with file.reading() as contents:
                    self._check_settings(type(self)(**contents.state["settings"]), "This object")
                    self._take(contents)

    def _check_settings(self, other: "Durable", holder: str) -> None:
        """Refuse to go on if `other` has different settings."""
        for name, value in self._settings.items():
            if (theirs := other._settings[name]) != value:
                raise DriftmineError(
                    f"{holder} has {option(name)} {quote(value)}, not {quote(theirs)}. "
                    "Settings are fixed once they are chosen."
                )

    @classmethod
    def _check_kind(cls, file: StoreFile) -> None:
        if file.kind not in (None, cls._kind):
            raise file.problem(f"holds a {quote(file.kind)}, not a {quote(cls._kind)}")

    def _writable_file(self) -> StoreFile | None:
        if (file := self._file) is not None:
            if self._read_only or not file.close.alive:
                raise file.problem("was opened read-only" if self._read_only else "was closed")
            file.become_writer()
            self._refresh()
        return file

    def _write(self, file: StoreFile) -> None:
        file.become_writer()
        file.commit(self._kind, self._contents())

    def _contents(self) -> Contents:
        own = self._dump()
        parts, marks, tables = dict(own.parts), {}, {}
        for key, mark in self._marks.items():
            if isinstance(mark, pl.DataFrame):
                tables[key] = name = new_name()
                parts[name] = partial(dict, {column.name: column for column in mark})
            else:
                marks[key] = mark
        state = {"settings": self._settings, "model": own.state, "marks": marks, "tables": tables}
        return Contents(state, parts)

    def _take(self, contents: Contents) -> None:
        state, parts = contents.state, dict(contents.parts)
        tables = {key: pl.DataFrame(parts.pop(name)()) for key, name in state["tables"].items()}
        self._load(Contents(state["model"], parts))
        self._marks = state["marks"] | tables
