"""A database's error as a message with its cause and its fix."""

import sqlite3

import sqlalchemy as sa

from l2d.serving.ledger import StoreDown

_SPACE = "Free some space on its disk. What it has stored is safe."
_RIGHTS = "Check that its folder exists, and that it and the folder can be written."
_BUSY = "Another program holds it. Stop that, or try again."
_SERVER = "Check its address, and that it is running."

_SQLITE_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SQLITE_FIXES = {
    sqlite3.SQLITE_FULL: _SPACE,
    sqlite3.SQLITE_IOERR: _SPACE,
    sqlite3.SQLITE_BUSY: _BUSY,
    sqlite3.SQLITE_CANTOPEN: _RIGHTS,
    sqlite3.SQLITE_READONLY: _RIGHTS,
}
# By PostgreSQL's SQLSTATE.
_POSTGRES_DAMAGE = ("42P01", "42703", "XX001", "XX002")
_POSTGRES_FIXES = {
    "53100": _SPACE,
    "55P03": _BUSY,
    "25006": "Give the address of a server that takes writes.",
    "42501": "Give its user the right to create and write tables.",
}


def store_down(name: str, error: BaseException) -> StoreDown:
    """`error` is the driver's, where there is one."""
    cause, code = str(error).partition("\n")[0], sqlite_code(error)
    state = getattr(error, "sqlstate", None)
    lost_parts = ("no such table", "no such column", "Could not decode")
    is_lost = isinstance(error, sa.exc.NoResultFound) or cause.startswith(lost_parts)
    if is_lost or code in _SQLITE_DAMAGE or state in _POSTGRES_DAMAGE:
        return damaged(name, cause)
    fix = _SQLITE_FIXES.get(code) or _POSTGRES_FIXES.get(state or "", _SERVER)
    return StoreDown(f"The store {name} cannot be used ({cause}). {fix}")


def damaged(name: str, cause: str) -> StoreDown:
    fix = "Restore it from a copy, or give another store."
    return StoreDown(f"The store {name} is damaged ({cause}). {fix}")


def sqlite_code(error: BaseException | None) -> int:
    """The primary result code, or 0 for an error that is not SQLite's."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
