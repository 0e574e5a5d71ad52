"""ClickHouse as chDB embeds it: in this process, so its queries cross no socket."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from chdb.session import Session

from .engine import LogFiles


class ClickHouse:
    name = "ClickHouse"

    def __init__(self, session: Session, data: Path) -> None:
        self.process_id = os.getpid()
        self._session = session
        self._data = data

    def reconnect(self) -> "ClickHouse":
        """A session of its own, for another thread."""
        engine = ClickHouse(Session(str(self._data)), self._data)  # type: ignore[no-untyped-call]
        engine.set_up()
        return engine

    def set_up(self) -> None:
        self.query("CREATE DATABASE IF NOT EXISTS race")
        self.query("USE race")
        self.query("SET session_timezone = 'UTC'")
        # Grainlog remembers nothing from one query to the next, so neither may ClickHouse.
        self.query("SET use_query_condition_cache = 0")

    def close(self) -> None:
        self._session.close()  # type: ignore[no-untyped-call]

    def query(self, sql: str) -> bytes:
        return self.export(sql, "TabSeparated")

    def export(self, sql: str, format_name: str) -> bytes:
        return bytes(self._session.query(sql, format_name).bytes())  # type: ignore[no-untyped-call]

    def load(self, files: LogFiles) -> None:
        self.insert(files.json_lines, "JSONEachRow")

    def insert(self, file: Path, format_name: str) -> None:
        path = str(file).replace("\\", "\\\\").replace("'", "\\'")
        # A session of its own leaves the other free for queries.
        with closing(self.reconnect()) as session:
            session.query(f"INSERT INTO logs FROM INFILE '{path}' FORMAT {format_name}")


@contextmanager
def run_clickhouse(data: Path) -> Iterator[ClickHouse]:
    with closing(ClickHouse(Session(str(data)), data)) as engine:  # type: ignore[no-untyped-call]
        engine.set_up()
        yield engine
