"""The Python coprocess of bindings.cpp. It needs Python 3.14, the first whose uuid module has version 7."""

import sys
import uuid
from collections.abc import Callable, Sized

import idtally
import ulid
import uuid_utils

sqids = idtally.Sqids()
do_nothing, NULL = idtally.lib.idt_sqids_close, idtally._ffi.NULL
uuid7_by_cffi = idtally._generator(idtally.lib.idt_uuid7_text, idtally.lib.IDT_UUID_TEXT_SIZE)
numbers = list(range(1_000_000, 1_000_256))

# Each routine, and the length of its result.
routines: dict[str, tuple[Callable[[], Sized], int]] = {
    "uuid7": (lambda: idtally.uuid7(), 36),
    "uuid7-by-cffi": (lambda: uuid7_by_cffi(), 36),
    "uuid7/256": (lambda: idtally.uuid7_many(256), 256),
    "uuid7@stdlib": (lambda: str(uuid.uuid7()), 36),  # type: ignore[attr-defined]
    "uuid7@uuid-utils": (lambda: str(uuid_utils.uuid7()), 36),
    "ulid": (lambda: idtally.ulid(), 26),
    "ulid/256": (lambda: idtally.ulid_many(256), 256),
    "ulid@python-ulid": (lambda: str(ulid.ULID()), 26),
    "sqids": (lambda: sqids.encode(1_234_567), 5),
    "sqids/256": (lambda: sqids.encode_many(numbers), 256),
    "typeid": (lambda: idtally.typeid("post"), 31),
    "typeid/256": (lambda: idtally.typeid_many("post", 256), 256),
    "crossing": (lambda: do_nothing(NULL) or "", 0),
}


def main() -> None:
    print(*routines, flush=True)
    for line in sys.stdin:
        name, count = line.split()
        routine, length = routines[name]
        for _ in range(int(count)):
            assert len(routine()) == length
        print("done", flush=True)


main()
