import contextlib
import gc
import http.client
import importlib.util
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import idtally

LARGEST = 2**64 - 1


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def stored(self):
        with contextlib.closing(sqlite3.connect(self.folder / "views.db")) as database:
            return dict(database.execute("SELECT item, total FROM idtally_views"))

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)


class Ids(Case):
    def test_the_extension_is_used_where_it_is_found(self):
        native = importlib.util.find_spec("idtally_native") is not None
        self.assertEqual(idtally.uuid4.__module__, "idtally_native" if native else "idtally")
        self.assertEqual(uuid.UUID(idtally.uuid4()).version, 4)

    def test_generated_ids_have_their_form_and_rise(self):
        self.assertEqual(uuid.UUID(idtally.uuid4()).version, 4)
        for form, ids in [
            ("[0-9a-f-]{14}7[0-9a-f-]{21}", [idtally.uuid7(), *idtally.uuid7_many(999), idtally.uuid7()]),
            ("[0-9A-Z]{26}", [idtally.ulid(), *idtally.ulid_many(999), idtally.ulid()]),
            ("a_[0-9a-z]{26}", [idtally.typeid("a"), *idtally.typeid_many("a", 999), idtally.typeid("a")]),
        ]:
            self.assertEqual((len(ids), ids), (1001, sorted(set(ids))))
            self.assertRegex(" ".join(ids), f"^({form} ?)+$")
        self.assertEqual(idtally.uuid7_many(0), [])

    def test_threads_get_ids_of_their_own(self):
        with ThreadPoolExecutor(4) as pool:
            made = pool.map(lambda _: {idtally.uuid7() for _ in range(5000)}, range(4))
        self.assertEqual(len(set().union(*made)), 20000)

    def test_64_bit_numbers_stay_exact(self):
        with idtally.Snowflake(1001) as snowflake, idtally.Sqids() as sqids:
            first, second = snowflake.next(), snowflake.next()
            self.assertTrue(2**53 < first < second and second >> 12 & 1023 == 1001)
            self.assertEqual(sqids.encode_many([0, LARGEST]), ["bM", sqids.encode(LARGEST)])
            self.assertEqual(sqids.decode("eIkvoXH40Lmd"), LARGEST)
            self.assertRaises(OverflowError, sqids.encode, -1)
        self.assertRegex(idtally.Sqids("abc", 255).encode(1), "^[abc]{255}$")

    def test_failures_are_exceptions(self):
        with self.assertRaisesRegex(idtally.Error, "1024") as caught:
            idtally.Snowflake(1024)
        self.assertEqual(caught.exception.status, idtally.lib.IDT_ERR_RANGE)
        self.assertRaisesRegex(idtally.Error, "prefix", idtally.typeid, "Post")
        self.assertRaises(ValueError, idtally.typeid, "a\0b")
        with idtally.Sqids() as sqids:
            self.assertRaisesRegex(idtally.Error, "one number", sqids.decode, "86Rf07")
        self.assertRaisesRegex(idtally.Error, "NULL", sqids.encode, 1)
        sqids.close()


class Views(Case):
    def test_views_reach_sqlite(self):
        with idtally.Counter() as counter, idtally.SqliteStore(self.folder / "views.db") as store:
            counter.add(2**63 - 1, 5)
            counter.flush(store)
            counter.add(2**63 - 1)
            self.assertEqual(counter.total(store, 2**63 - 1), 6)
            with idtally.Flusher(counter, idtally.SqliteStore(self.folder / "views.db")):
                gc.collect()
                counter.add(7, -2)
        self.assertEqual(self.stored(), {2**63 - 1: 6, 7: -2})

    def test_closing_with_counts_left_is_an_error(self):
        with self.assertRaises(idtally.Error) as caught, idtally.Counter() as counter:
            counter.add(1)
        self.assertEqual(caught.exception.status, idtally.lib.IDT_ERR_UNFLUSHED)

    def start_gunicorn(self):
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        here = Path(__file__).resolve().parent
        options = f"--workers 3 --log-level error --bind fd://{listener.fileno()} server:Application()"
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", "--config", here / "server.py", *options.split()],
            cwd=self.folder,
            env={**os.environ, "WORKER_NUMBER": "1001", "PYTHONPATH": str(here)},
            pass_fds=[listener.fileno()],
        )
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        return server, listener.getsockname()

    def test_a_forking_server_loses_nothing_when_workers_are_killed(self):
        server, address = self.start_gunicorn()
        paths = idtally.Sqids().encode_many(range(5))

        def view(index):
            with contextlib.closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
                connection.request("GET", "/" + paths[index % 5])
                return json.load(connection.getresponse())

        views = []
        with ThreadPoolExecutor(4) as pool:
            for _ in range(6):
                # The victim has just counted a view, and may be in the middle of a flush.
                views += pool.map(view, range(100))
                victim = views[-1]["pid"]
                os.kill(victim, signal.SIGKILL)
                self.wait_until(lambda pid=victim: not Path(f"/proc/{pid}").exists())
            views += pool.map(view, range(100))
        server.terminate()
        self.assertEqual(server.wait(60), 0)

        self.assertEqual(self.stored(), dict.fromkeys(range(5), 140))
        for kind in ("uuid", "snowflake"):
            self.assertEqual(len({view[kind] for view in views}), 700)
        self.assertEqual(len({view["uuid"][-12:] for view in views}), 700)


if __name__ == "__main__":
    unittest.main()
