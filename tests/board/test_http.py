"""The board from outside, on each database."""

import calendar
import json
import os
import re
import sqlite3
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

from running import Board, Visitor, control, eventually, new_database, server_url


class OnEveryDatabase:
    def setUp(self):
        self.board = Board(self, mysql=self.server and new_database(self.server)).start()
        self.ada = Visitor(self.board)

    def test_a_post_has_a_snowflake_a_number_in_its_channel_and_a_slug(self):
        posts = [self.ada.post(channel=channel) for channel in ("general", "help", "general")]
        self.assertEqual([post["number"] for post in posts], [1, 1, 2])
        self.assertTrue(all(isinstance(post["id"], str) for post in posts))
        self.assertTrue(2**53 < int(posts[0]["id"]) < int(posts[1]["id"]) < int(posts[2]["id"]))
        created = calendar.timegm(time.strptime(posts[0]["created"], "%Y-%m-%d %H:%MZ"))
        self.assertAlmostEqual(created, time.time(), delta=180)
        self.assertEqual(self.ada.api(f"/p/{posts[1]['slug']}"), posts[1] | {"views": 1})
        self.assertNotIn(self.ada.headers["Cookie"].split("=")[1], json.dumps(posts))

    def test_text_comes_back_as_it_was_typed(self):
        text = "'); DROP TABLE posts; -- \\ %s {title} 100% a+b&c=d 댓글 🙂"
        post = self.ada.post(f"  {text} ", author="é" * 40, body="\r\none\r\n\r\n" + "🙂" * 9995)
        self.assertEqual((post["title"], post["author"]), (text, "é" * 40))
        self.assertEqual(post["body"], "one\n\n" + "🙂" * 9995)

    def test_the_cursor_skips_deleted_posts_and_is_not_moved_by_new_ones(self):
        posts = [self.ada.post(str(n)) for n in range(43)]
        self.ada.post("elsewhere", "help")
        Visitor(self.board).delete(posts[42], status=403)
        for gone in (41, 30):
            self.ada.delete(posts[gone])
        self.ada.api(f"/p/{posts[30]['slug']}", status=404)
        first = self.ada.api("/c/general")
        self.assertEqual(
            [int(post["title"]) for post in first["posts"]], [42, *range(40, 30, -1), *range(29, 20, -1)]
        )
        self.ada.post("newer")
        self.ada.delete(posts[21])  # the cursor itself
        self.ada.delete(posts[5])
        second = self.ada.api(f"/c/general?before={first['older']}")
        self.assertEqual(
            [int(post["title"]) for post in second["posts"]], [n for n in range(20, -1, -1) if n != 5]
        )
        self.assertIsNone(second["older"])

    def test_a_page_is_a_range_of_the_composite_index_with_no_sort(self):
        with ThreadPoolExecutor(4) as pool:
            posts = list(
                pool.map(lambda n: self.ada.post(channel=("general", "help", "showcase")[n % 3]), range(150))
            )
        self.assertEqual(sorted(post["number"] for post in posts), sorted([*range(1, 51)] * 3))
        (plan,) = json.loads(self.board.run("--explain").stdout)
        if self.server:
            self.assertEqual((plan["key"], plan["type"]), ("posts_by_channel", "range"))
            self.assertNotIn("filesort", plan["Extra"])
        else:
            self.assertRegex(
                plan["detail"], r"USING INDEX posts_by_channel \(channel=\? AND deleted=\? AND id<\?\)"
            )

    def test_a_count_is_fresh_and_ignores_repeats(self):
        post = self.ada.post()
        bob, script = Visitor(self.board), Visitor(self.board, keeps_cookies=False)
        self.assertEqual(bob.send("HEAD", f"/p/{post['slug']}").status, 200)
        order = [self.ada, self.ada, bob, bob, script, script, self.ada]
        self.assertEqual([visitor.view(post) for visitor in order], [1, 1, 2, 2, 3, 3, 3])
        newcomer = Visitor(self.board)  # gets its cookie with the first view
        self.assertEqual([newcomer.view(post), newcomer.view(post)], [4, 4])
        self.assertEqual(self.ada.api("/c/general")["posts"][0]["views"], 4)

    def test_the_ranking_is_paged_by_offset_and_outlives_a_crash(self):
        posts = [self.ada.post(str(n)) for n in range(24)]
        for n, post in enumerate(posts):
            for _ in range(1 + n % 3):
                Visitor(self.board).view(post)
        self.ada.view(posts[2])
        self.ada.delete(posts[2])  # with views that are yet to be flushed
        expected = sorted((-1 - n % 3, n) for n in range(24) if n != 2)
        expected = [(rank, str(n), -views) for rank, (views, n) in enumerate(expected, 1)]

        def top(offset):
            return [
                (p["rank"], p["title"], p["views"]) for p in self.ada.api(f"/top?offset={offset}")["posts"]
            ]

        eventually(lambda: top(0) + top(20) == expected)
        self.assertEqual([self.ada.api(f"/top?offset={n}")["more"] for n in (2, 3)], [True, False])
        self.assertEqual(top(1000), [])
        self.assertEqual(self.ada.view(posts[23]), 4)
        self.board.crash()
        self.board.start()
        self.assertEqual(top(20), expected[20:])
        self.assertEqual(self.ada.view(posts[23]), 4)
        self.assertEqual(self.ada.post()["number"], 25)
        eventually(lambda: top(0)[0] == (1, "23", 4))


class OnSQLite(OnEveryDatabase, unittest.TestCase):
    server = ""

    def test_bad_requests_name_their_cause(self):
        slug = self.ada.post()["slug"]
        for path in (
            "/c/nowhere",
            "/p/",
            "/p/%FF",
            f"/p/{slug}x",
            "/p/" + "z" * 300,
            "/c/general?before=!",
            "/x",
        ):
            self.assertIn("no such", self.ada.api(path, status=404)["error"], path)
        for offset in ("-1", "1x", "9" * 30):
            self.assertIn("offset", self.ada.api(f"/top?offset={offset}", status=400)["error"])
        self.assertIn("title", self.ada.post(" \r\n", status=400)["error"])
        self.assertIn("author must have 1 to 40", self.ada.post(author="a" * 41, status=400)["error"])
        for title in (b"\xff", b"a\0b"):
            self.assertIn("UTF-8", self.ada.post(title, status=400)["error"])
        self.ada.post(body="x" * 200000, status=413)
        self.assertEqual(
            self.ada.send("POST", "/c/general", "{}", **{"Content-Type": "text/json"}).status, 415
        )
        self.assertEqual(self.ada.post()["number"], 2)

    def test_other_sites_are_refused(self):
        form = "author=a&title=b&body=c"
        self.assertEqual(self.ada.send("POST", "/c/general", form, Origin="http://example.test").status, 403)
        self.assertEqual(self.ada.send("GET", "/c/general", Host="localhost.example.test").status, 403)
        self.assertEqual(self.ada.titles(), [])

    def test_it_listens_on_loopback_alone(self):
        sockets = Path("/proc/net/tcp").read_text()
        self.assertEqual(re.findall(rf"(\w+):{self.board.port:04X} \S+ 0A", sockets), ["0100007F"])

    def test_metrics_follow_the_flushes(self):
        self.ada.view(self.ada.post())
        eventually(
            lambda: re.search(r"^idtally_\w*flushes_total\S* 1$", self.ada.send("GET", "/metrics").text, re.M)
        )
        reply = self.ada.send("GET", "/metrics")
        self.assertIn("version=0.0.4", reply.getheader("Content-Type"))
        self.assertIn("idtally_dedupe_", reply.text)

    def test_stopping_flushes(self):
        post = self.ada.post()
        self.ada.view(post)
        self.board.stop()
        with closing(sqlite3.connect(f"{self.board.folder}/board.db")) as database:
            totals = database.execute("SELECT item, total FROM idtally_views").fetchall()
        self.assertEqual(totals, [(int(post["id"]), 1)])

    def test_a_failed_start_says_why_and_keeps_the_password_back(self):
        self.assertIn("cannot listen", Board(self).run("--port", str(self.board.port)).stderr)
        self.assertEqual(Board(self).run("--port", "65536").returncode, 2)
        failed = Board(self, mysql="mysql://me:secret@127.0.0.1:1/db?ssl=1").run()
        self.assertEqual(failed.returncode, 1)
        self.assertIn("write the URL as", failed.stderr)
        self.assertNotIn("secret", failed.stderr)


class OnMariaDB(OnEveryDatabase, unittest.TestCase):
    server = "mariadb"

    def test_it_carries_on_after_the_server_has_been_away(self):
        post = self.ada.post()
        self.ada.view(post)
        control("crash", self.server)
        try:
            self.ada.api("/c/general", status=503)
        finally:
            control("revive", self.server)
        eventually(lambda: self.ada.send("GET", "/c/general").status == 200)
        self.assertEqual([Visitor(self.board).view(post) for _ in range(20)], [*range(2, 22)])


class OnMySQL(OnEveryDatabase, unittest.TestCase):
    server = "mysql"


class WithRedis(unittest.TestCase):
    def setUp(self):
        self.board = Board(self, redis=server_url("redis")).start()
        self.redis("FLUSHALL")
        self.ada = Visitor(self.board)

    def redis(self, *command):
        url = urlsplit(server_url("redis"))
        return subprocess.check_output(
            ["redis-cli", "-h", url.hostname, "-p", str(url.port), *command],
            env=os.environ | {"REDISCLI_AUTH": unquote(url.password)},
            text=True,
        ).strip()

    def test_the_first_page_is_cached_briefly_with_fresh_counts(self):
        post = self.ada.post("from the database")
        self.assertEqual(self.ada.titles(), ["from the database"])
        key = "board:first-page:general"
        self.assertIn(int(self.redis("TTL", key)), range(6))
        self.redis("SET", key, self.redis("GET", key).replace("the database", "the cache"))
        self.ada.view(post)
        (shown,) = self.ada.api("/c/general")["posts"]
        self.assertEqual((shown["title"], shown["views"]), ("from the cache", 1))

    def test_writers_see_their_writes_while_readers_fill_the_cache(self):
        with ThreadPoolExecutor(2) as readers:
            for n in range(20):
                reads = [readers.submit(Visitor(self.board).titles) for _ in range(6)]
                post = self.ada.post(str(n))
                self.assertEqual(self.ada.titles(), [str(n)])
                self.ada.delete(post)
                self.assertEqual(self.ada.titles(), [])
                for read in reads:
                    read.result()

    def test_the_board_works_while_redis_is_down(self):
        self.ada.titles()
        control("crash", "redis")
        try:
            self.ada.post("meanwhile")
            self.assertEqual(self.ada.titles(), ["meanwhile"])
        finally:
            control("revive", "redis")
        eventually(lambda: self.ada.titles() and "meanwhile" in self.redis("GET", "board:first-page:general"))
