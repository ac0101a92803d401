"""The log of what `apply` and `revert` wrote to the user's files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from caliper_opt.records.skills import Skill
from caliper_opt.store.store import Store


@dataclass(frozen=True)
class Application:
    time: float
    run: str
    skill_path: str
    version: str  # the one applied, or taken back
    before: Skill  # as it was on disk
    after: Skill
    merged: bool  # `after` also holds edits that the user made meanwhile
    reverts: int | None = None  # the id of the application that this undid
    id: int = 0


def applications(store: Store) -> list[Application]:
    """The oldest first."""
    rows = store.database.query("select id, record from applications order by id")
    return [replace(store.codec.decode(Application, text), id=number) for number, text in rows]


def standing(store: Store) -> list[Application]:
    """Those that are no revert, and have not been reverted."""
    log = applications(store)
    undone = {entry.reverts for entry in log}
    return [entry for entry in log if entry.reverts is None and entry.id not in undone]


@contextmanager
def logged(store: Store, entry: Application) -> Iterator[None]:
    """The entry goes in first, so that even a write that is killed halfway can be reverted."""
    database = store.database
    names = ("time", "run", "skill_path", "version", "merged", "reverts")
    with database.transaction():
        row = {name: getattr(entry, name) for name in names}
        number = database.insert("applications", row | {"record": store.codec.encode(entry)})
    try:
        yield
    except BaseException:
        database.query("delete from applications where id = ?", number)
        raise
