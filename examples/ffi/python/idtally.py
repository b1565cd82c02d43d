"""idtally for Python, through cffi.

IDTALLY_DECLARATIONS names the folder of idtally.cdef, if it is not /usr/local/share/idtally.
Every object may be shared between threads; close it last.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from cffi import FFI

_ffi: Any = FFI()
_declarations = Path(os.environ.get("IDTALLY_DECLARATIONS", "/usr/local/share/idtally"))
_ffi.cdef("".join((_declarations / f"{name}.cdef").read_text() for name in ("idtally", "idtally-sqlite")))

lib: Any = _ffi.dlopen("libidtally-sqlite.so.0")
"""The whole C interface, with its constants. The SQLite adaptor brings the core with it."""

_new, _string, _TEXT = _ffi.new, _ffi.string, _ffi.typeof("char[256]")
_Self = TypeVar("_Self", bound="_Handle")


class Error(Exception):
    """A failed call. `status` is one of lib.IDT_ERR_*."""

    def __init__(self, status: int) -> None:
        super().__init__(_string(lib.idt_last_error()).decode(errors="replace"))
        self.status = status


def _check(status: int) -> None:
    if status:
        raise Error(status)


def _c_text(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ValueError("embedded null character")
    return encoded


def _generator(call: Callable[[object], int], size: int) -> Callable[[], str]:
    """Wraps a call that writes text of `size` bytes with its NUL."""
    # Other threads run during a call, so it borrows a buffer. Making one would cost more than the call.
    spare: list[tuple[bytearray, object]] = []

    def generate() -> str:
        try:
            buffer = spare.pop()
        except IndexError:
            buffer = (text := bytearray(size)), _ffi.from_buffer(text)
        if status := call(buffer[1]):
            raise Error(status)
        made = buffer[0].decode()[:-1]
        spare.append(buffer)
        return made

    return generate


def _batch(call: Callable[..., int], arguments: tuple[object, ...], count: int, size: int) -> list[str]:
    if count == 0:
        return []
    text, length = bytearray(count * size), _new("size_t *")
    _check(call(*arguments, count, b"\0", _ffi.from_buffer(text), len(text), length))
    return str(memoryview(text)[: length[0]], "ascii").split("\0")


uuid4 = _generator(lib.idt_uuid4_text, lib.IDT_UUID_TEXT_SIZE)
uuid7 = _generator(lib.idt_uuid7_text, lib.IDT_UUID_TEXT_SIZE)
ulid = _generator(lib.idt_ulid_text, lib.IDT_ULID_TEXT_SIZE)


def typeid(prefix: str, /) -> str:
    text = _new(_TEXT)
    _check(lib.idt_typeid(_c_text(prefix), text))
    made: str = _string(text).decode()
    return made


with contextlib.suppress(ModuleNotFoundError):
    import idtally_native as _native

    uuid4, uuid7, ulid, typeid = _native.uuid4, _native.uuid7, _native.ulid, _native.typeid


def uuid7_many(count: int) -> list[str]:
    return _batch(lib.idt_uuid7_text_many, (), count, lib.IDT_UUID_TEXT_SIZE)


def ulid_many(count: int) -> list[str]:
    return _batch(lib.idt_ulid_text_many, (), count, lib.IDT_ULID_TEXT_SIZE)


def typeid_many(prefix: str, count: int) -> list[str]:
    return _batch(lib.idt_typeid_many, (_c_text(prefix),), count, len(prefix) + 1 + lib.IDT_ULID_TEXT_SIZE)


class _Handle:
    """Owns an idt_<kind>. Once it is closed, the library gets NULL and refuses the call."""

    def __init__(
        self,
        kind: str,
        opener: Callable[..., int],
        closer: Callable[[object], int | None],
        *arguments: object,
        **fields: int | str | os.PathLike[str] | None,
    ) -> None:
        given = {
            name: value if isinstance(value, int) else _new("char[]", _c_text(value))
            for name, value in fields.items()
            if value is not None
        }
        options = _new(f"idt_{kind}_options *", {"size": _ffi.sizeof(f"idt_{kind}_options"), **given})
        handle = _new(f"idt_{kind} **")
        _check(opener(*arguments, options, handle))
        self._closer = closer
        self._handle = _ffi.gc(handle[0], closer)

    def close(self) -> None:
        handle, self._handle = self._handle, _ffi.NULL
        if handle:
            _ffi.gc(handle, None)
            _check(self._closer(handle) or 0)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Snowflake(_Handle):
    """Twitter's layout. `worker` is this host's number; `path` is a state file that survives a reboot."""

    def __init__(self, worker: int, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__("snowflake", lib.idt_snowflake_open, lib.idt_snowflake_close, worker, path=path)

    def next(self) -> int:
        made = _new("uint64_t *")
        _check(lib.idt_snowflake_next(self._handle, made))
        return int(made[0])


class Sqids(_Handle):
    def __init__(self, alphabet: str | None = None, min_length: int = 0) -> None:
        super().__init__(
            "sqids", lib.idt_sqids_open, lib.idt_sqids_close, alphabet=alphabet, min_length=min_length
        )

    def encode(self, number: int) -> str:
        text = _new(_TEXT)
        _check(lib.idt_sqids_encode_one(self._handle, number, text, len(text), _ffi.NULL))
        made: str = _string(text).decode()
        return made

    def encode_many(self, numbers: Sequence[int]) -> list[str]:
        size = lib.idt_sqids_capacity(self._handle, 1)
        return _batch(lib.idt_sqids_encode_many, (self._handle, list(numbers)), len(numbers), size)

    def decode(self, text: str) -> int:
        """Accepts only what `encode` gives."""
        encoded, number = text.encode(errors="surrogatepass"), _new("uint64_t *")
        _check(lib.idt_sqids_decode_one(self._handle, encoded, len(encoded), number))
        return int(number[0])


class SqliteStore(_Handle):
    """Totals in the table idtally_<name>. It does not cross fork: open it in the child."""

    def __init__(self, path: str | os.PathLike[str], name: str = "views") -> None:
        super().__init__("store", lib.idt_sqlite_open, lib.idt_store_close, _c_text(path), name=name)


class Counter(_Handle):
    """Forked children share it. With a `path`, so do other processes, and its counts survive kill -9."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__("counter", lib.idt_counter_open, lib.idt_counter_close, path=path)

    def add(self, key: int, delta: int = 1) -> None:
        _check(lib.idt_counter_add(self._handle, key, delta))

    def flush(self, store: SqliteStore) -> None:
        _check(lib.idt_counter_flush(self._handle, store._handle))

    def total(self, store: SqliteStore, key: int) -> int:
        """Stored plus waiting."""
        total = _new("int64_t *")
        _check(lib.idt_counter_totals(self._handle, store._handle, [key], 1, total))
        return int(total[0])


class Flusher(_Handle):
    """A C thread that flushes on time and once more on close. Start it after fork, and close it first."""

    def __init__(self, counter: Counter, store: SqliteStore, interval_ms: int = 0) -> None:
        handles = counter._handle, store._handle

        def stop(flusher: object, _kept_alive: object = handles) -> int:
            return int(lib.idt_flusher_stop(flusher))

        super().__init__("flusher", lib.idt_flusher_start, stop, *handles, interval_ms=interval_ms)
