"""Times the board's ranking page over HTTP from four sources, and prints the figures as JSON.

usage: pages.py BOARD BOARD_RANKING_ELSEWHERE ROWS SECONDS
"""

from __future__ import annotations

import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import unquote, urlsplit

PAGE_SIZE = 20
ROUNDS = 5
FIRST_ID = 1_900_000_000_000_000_000
ID_STEP = 1000 << 22  # one post a second
SHUFFLE = 7919  # a prime, which spreads the popular posts over the table
ENTRY = re.compile(rb"<li><span class='marker'>(\d+)</span>.*?>Post (\d+)</a>.*?<b>(\d+)</b>")


def sql(statements: str) -> str:
    url = urlsplit(os.environ["IDT_MARIADB_URL"])
    command = ["mariadb", "--no-defaults", "-N", f"-h{url.hostname}", f"-P{url.port}", f"-u{url.username}"]
    secret = {"MYSQL_PWD": unquote(url.password or "")}
    return subprocess.check_output(command, input=statements, text=True, env=os.environ | secret)


def views_of(post: int, rows: int) -> int:
    """Zipf's law, with the long runs of ties that real counts have."""
    return 10 * rows // (post * SHUFFLE % rows + 1)


def fill_database(rows: int) -> None:
    key = f"{FIRST_ID} + seq * {ID_STEP}"
    sql(
        f"""USE idtally;
        INSERT INTO posts (id, channel, number, owner, author, title, body)
            SELECT {key}, 'general', seq, '', 'Author', CONCAT('Post ', seq), 'Body' FROM seq_1_to_{rows};
        INSERT INTO idtally_views (item, total)
            SELECT {key}, {10 * rows} DIV (seq * {SHUFFLE} % {rows} + 1) FROM seq_1_to_{rows};
        ANALYZE TABLE posts, idtally_views;"""
    )


def use_index(wanted: bool, rows: int) -> None:
    plan = sql(
        f"""USE idtally;
        ALTER TABLE idtally_views ALTER INDEX by_total {"NOT IGNORED" if wanted else "IGNORED"};
        EXPLAIN SELECT item, total FROM idtally_views ORDER BY total DESC, item LIMIT {rows - 21}, 21;"""
    )
    if ("filesort" in plan) == wanted:
        raise SystemExit(f"the plan is not as meant: {plan}")


def fill_redis(rows: int) -> None:
    url = urlsplit(os.environ["IDT_REDIS_URL"])
    members = (f"ZADD ranking -{views_of(n, rows)} {FIRST_ID + n * ID_STEP}\r\n" for n in range(1, rows + 1))
    subprocess.check_output(
        ["redis-cli", "-h", str(url.hostname), "-p", str(url.port), "--pipe"],
        input="".join(members).encode(),
        env=os.environ | {"REDISCLI_AUTH": unquote(url.password or "")},
    )


@contextmanager
def board(program: str, source: str = "") -> Iterator[socket.socket]:
    settings = {"BOARD_MYSQL": os.environ["IDT_MARIADB_URL"], "BOARD_REDIS": "", "RANKING_SOURCE": source}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [program, "--port", "0", folder], stdout=subprocess.PIPE, text=True, env=os.environ | settings
        ) as process,
    ):
        try:
            port = re.search(r":(\d+)/", process.stdout.readline() if process.stdout else "")
            if not port:
                raise SystemExit(f"{program} did not start")
            with socket.create_connection(("127.0.0.1", int(port[1]))) as connection:
                yield connection
        finally:
            process.terminate()


def fetch(connection: socket.socket, offset: int) -> tuple[float, bytes]:
    """Milliseconds and reply. A bare socket, since an HTTP library would take as long as the board."""
    request = f"GET /top?offset={offset} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    reply = b""
    started = time.perf_counter()
    connection.sendall(request)
    while not reply.endswith(b"</html>\n"):
        piece = connection.recv(65536)
        if not piece:
            raise SystemExit("the board closed the connection")
        reply += piece
    return (time.perf_counter() - started) * 1000, reply


def time_pages(
    connection: socket.socket, order: list[int], offsets: list[int], seconds: float
) -> list[float]:
    """Goes through all the offsets, so that they weigh the same, until the time is used. Checks each page."""
    times: list[float] = []
    deadline = time.monotonic() + seconds
    while not times or time.monotonic() < deadline:
        for offset in offsets:
            milliseconds, reply = fetch(connection, offset)
            posts = enumerate(order[offset : offset + PAGE_SIZE], offset + 1)
            expected = [(rank, post, views_of(post, len(order))) for rank, post in posts]
            if [tuple(map(int, entry)) for entry in ENTRY.findall(reply)] != expected:
                raise SystemExit(f"the page at offset {offset} is wrong: {reply[:300]!r}")
            times.append(milliseconds)
    return times


def main(ours: str, elsewhere: str, rows: int, seconds: float) -> None:
    sql("DROP TABLE IF EXISTS idtally.posts, idtally.idtally_views")
    with board(ours):  # creates the tables
        pass
    fill_database(rows)
    fill_redis(rows)
    order = sorted(range(1, rows + 1), key=lambda post: (-views_of(post, rows), post))
    chance = random.Random(1)
    anywhere: dict[str, list[float]] = {}
    first: dict[str, list[float]] = {}
    with ExitStack() as stack:
        sources = {"idtally": stack.enter_context(board(ours))}
        sources["redis"] = stack.enter_context(board(elsewhere, "redis"))
        sources["sort"] = sources["index"] = stack.enter_context(board(elsewhere, "sql"))
        sql("CREATE INDEX by_total ON idtally.idtally_views (total DESC, item)")
        for _ in range(ROUNDS):
            # One page from each tenth of the ranking.
            offsets = [int((tenth + chance.random()) * (rows - PAGE_SIZE) / 10) for tenth in range(10)]
            for name, connection in sources.items():
                use_index(name != "sort", rows)
                fetch(connection, 0)
                share = seconds / ROUNDS / len(sources) / 2
                anywhere.setdefault(name, []).extend(time_pages(connection, order, offsets, share))
                first.setdefault(name, []).extend(time_pages(connection, order, [0], share))
    figures = {
        name: {
            "requests": len(times),
            "any_page_ms": round(statistics.median(times), 4),
            "any_page_p90_ms": round(statistics.quantiles(times, n=10)[-1], 4),
            "first_page_ms": round(statistics.median(first[name]), 4),
        }
        for name, times in anywhere.items()
    }
    json.dump({"rows": rows, "sources": figures}, sys.stdout)


if __name__ == "__main__":
    if len(sys.argv) != 5:
        raise SystemExit(__doc__)
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
