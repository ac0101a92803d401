"""One SQLite connection: opened, brought up to date, shared between threads."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from caliper_opt.errors import CannotRun

FILE_NAME = "caliper-opt.db"
MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 60.0

_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some disk space, then run `caliper-opt resume`.",
    sqlite3.SQLITE_IOERR: "Check that the disk has room, then run `caliper-opt resume`.",
    sqlite3.SQLITE_BUSY: "Close the program that is writing to it, then run `caliper-opt resume`.",
    sqlite3.SQLITE_CORRUPT: "Move it away to start afresh; `sqlite3 FILE .recover` may save it.",
    sqlite3.SQLITE_NOTADB: "Move it away to start afresh, or pass another --runs-dir.",
    sqlite3.SQLITE_READONLY: "Make it and its folder writable, or pass another --runs-dir.",
    sqlite3.SQLITE_CANTOPEN: "Make it and its folder writable, or pass another --runs-dir.",
}


class Database:
    def __init__(self, runs_dir: Path, create: bool) -> None:
        self.path = runs_dir / FILE_NAME
        self._lock = threading.RLock()
        with self._guarded():
            if create:
                _make_folder(runs_dir)
            on_disk = create or self.path.exists()
            self._connection = sqlite3.connect(
                self.path if on_disk else ":memory:",
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            try:
                self._prepare(on_disk)
            except BaseException:
                self._connection.close()
                raise
            self._connection.row_factory = sqlite3.Row

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._guarded():
            return self._connection.execute(sql, list(map(_storable, values))).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._guarded(), self._connection:
            self._connection.execute("begin immediate")
            yield

    def insert(self, table: str, row: Mapping[str, object], once: bool = False) -> int:
        """In a transaction, add a row and give its rowid. With `once`, a repeat gives 0."""
        sql = f"insert into {table} ({', '.join(row)}) values ({', '.join('?' * len(row))})"
        cursor = self._connection.execute(
            sql + " on conflict do nothing" * once, list(map(_storable, row.values()))
        )
        return cursor.rowcount and (cursor.lastrowid or 0)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            message = f"{self.path}: {error}. {_REMEDIES.get(primary_code, '')}"
            raise CannotRun(message.strip()) from error
        except OSError as error:
            raise CannotRun(
                f"{error.filename}: {error.strerror}. Pass a --runs-dir that you can write to."
            ) from error

    def _prepare(self, on_disk: bool) -> None:
        # With a write-ahead log this survives a killed process, and commits need no fsync.
        self._connection.execute("pragma synchronous = normal")
        scripts = {path.stem: path for path in sorted(MIGRATIONS.glob("*.sql"))}
        applied = self._applied_migrations()
        if applied - scripts.keys():
            raise CannotRun(
                f"{self.path} was written by a newer caliper-opt. "
                "Upgrade caliper-opt, or pass another --runs-dir."
            )
        if applied == scripts.keys():
            return
        if not on_disk:
            _migrate(self._connection, scripts)
            return
        from filelock import FileLock

        with FileLock(f"{self.path}.lock"):
            _migrate(self._connection, scripts)

    def _applied_migrations(self) -> set[str]:
        """Read by hand, since importing sqlite-utils would double the time of `history`."""
        ask = self._connection.execute
        if not ask("select 1 from sqlite_master where name = '_sqlite_migrations'").fetchall():
            return set()
        sql = "select name from _sqlite_migrations where migration_set = 'caliper-opt'"
        return {name for (name,) in ask(sql)}


def _migrate(connection: sqlite3.Connection, scripts: Mapping[str, Path]) -> None:
    import sqlite_utils

    def step(script: Path) -> Any:
        return lambda db: db.executescript(script.read_text("utf-8"))

    migrations = sqlite_utils.Migrations("caliper-opt")
    for name, script in scripts.items():
        migrations(name=name)(step(script))
    database = sqlite_utils.Database(connection, execute_plugins=False)
    database.enable_wal()
    migrations.apply(database)


def _make_folder(runs_dir: Path) -> None:
    runs_dir.mkdir(parents=True, exist_ok=True)
    # A folder that already holds the user's files is not ours to hide from git.
    if all(path.name == ".gitkeep" for path in runs_dir.iterdir()):
        (runs_dir / ".gitignore").write_text("*\n", "utf-8")


def _storable(value: object) -> object:
    """SQLite refuses lone surrogates. Their escapes are also JSON's, so JSON loses nothing."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()
    return value
