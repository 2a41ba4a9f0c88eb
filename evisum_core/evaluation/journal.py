"""Results of slow work, kept by what they depend on, so that an interrupted run resumes."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from evisum_core import hosts
from evisum_core.errors import InputError
from evisum_core.files import digest


class Journal:
    """Keys and results are whatever JSON can hold. Several commands may share one file; in a job, the lead has it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        hosts.on_lead(self._create)

    def results[Item](
        self, items: Sequence[Item], key: Callable[[Item], object], compute: Callable[[list[Item]], Sequence[Any]]
    ) -> list[Any]:
        """A result for each item. `compute` gets those that have none yet, and its results are saved at once."""
        keys, found = hosts.on_lead(lambda: self._look_up([digest(key(item)) for item in items]))
        if missing := {name: item for name, item in zip(keys, items, strict=True) if name not in found}:
            new = dict(zip(missing, map(json.dumps, compute(list(missing.values()))), strict=True))
            hosts.on_lead(lambda: self._store(new))
            found |= new
        return [json.loads(found[name]) for name in keys]

    def _create(self) -> None:
        with self._transaction() as database:
            database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value TEXT NOT NULL)")

    def _look_up(self, keys: list[str]) -> tuple[list[str], dict[str, str]]:
        with self._transaction() as database:
            query = "SELECT key, value FROM results WHERE key IN (SELECT value FROM json_each(?))"
            return keys, dict(database.execute(query, [json.dumps(keys)]))

    def _store(self, results: dict[str, str]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", results.items())

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self._path} cannot be used: {error}") from error
