"""Runs an experiment piece by piece, each on servers of its own, and prints its table."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import report

HERE = Path(__file__).resolve().parent
SERVERS = HERE.parents[1] / "tests/servers/servers"

# docs/experiments.md explains these. The same variables in the environment add to them, and win.
SERVER_OPTIONS = {
    "MARIADB_OPTIONS": "--innodb-buffer-pool-size=1G --innodb-log-file-size=1G --sort-buffer-size=64M "
    "--innodb-flush-log-at-trx-commit=1 --sync-binlog=1 --binlog-row-image=MINIMAL "
    "--binlog-annotate-row-events=OFF",
    "POSTGRES_OPTIONS": "-c shared_buffers=1GB -c max_wal_size=4GB",
}


@dataclass
class Piece:
    servers: list[str]
    command: list[str]


def pieces_of(experiment: str, build: Path, small: bool) -> dict[str, Piece]:
    programs = build / "experiments"
    if experiment == "views":
        size = ["20", "50"] if small else ["100", "2000"]
        return {
            method: Piece(["replica", "redis"], [str(programs / "views"), method, *size])
            for method in report.VIEW_METHODS
        }
    if experiment == "pages":
        boards = [str(build / "examples/board/board"), str(programs / "board")]
        seconds = "0" if small else "12"
        return {
            rows: Piece(
                ["mariadb", "redis"], [sys.executable, str(HERE / "pages.py"), *boards, rows, seconds]
            )
            for rows in (["2000"] if small else ["50000", "1000000"])
        }
    rows = "10000" if small else "5000000"
    return {
        f"{engine}/{key}": Piece([server], [str(programs / "inserts"), engine, key, rows])
        for engine, server in (("innodb", "mariadb"), ("postgres", "postgres"))
        for key in report.KEYS
    }


def version_of(server: str) -> str:
    name, command = {
        "postgres": ("PostgreSQL", "pg_config"),
        "redis": ("Redis", "redis-server"),
    }.get(server, ("MariaDB", "mariadb"))
    text = subprocess.getoutput(f"{command} --version")
    numbers = re.findall(r"(?:PostgreSQL |v=|Distrib |from )([\d.]+)", text)
    return " ".join([name, *numbers[:1]])


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{model[1] if model else os.uname().machine}, {os.cpu_count()} cores, {memory:.0f} GiB"


def run(piece: Piece, small: bool) -> report.Result:
    # A small run may use servers that are up already. Without IDT_SERVERS, the script starts new ones.
    environment = {name: value for name, value in os.environ.items() if small or not name.startswith("IDT_")}
    for name, options in SERVER_OPTIONS.items():
        environment[name] = f"{options} {os.environ.get(name, '')}"
    load, started = os.getloadavg()[0], time.monotonic()
    done = subprocess.run(
        [str(SERVERS), "run", *piece.servers, "--", *piece.command], env=environment, stdout=subprocess.PIPE
    )
    if done.returncode:
        raise SystemExit(f"failed: {' '.join(piece.command)}")
    result: report.Result = json.loads(done.stdout)
    result["run"] = {
        "machine": machine(),
        "servers": sorted(map(version_of, piece.servers)),
        "load_before": round(load, 1),
        "seconds": round(time.monotonic() - started),
    }
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=report.TABLES)
    parser.add_argument("pieces", nargs="*", help="default: all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--small", action="store_true", help="check the results, not the times")
    mode.add_argument("--record", action="store_true", help="replace these pieces in docs/experiments.md")
    arguments = parser.parse_args()
    pieces = pieces_of(arguments.experiment, arguments.build, arguments.small)
    if not pieces.keys() >= set(arguments.pieces):
        parser.error(f"the pieces are: {' '.join(pieces)}")

    folder = report.RESULTS if arguments.record else arguments.build / "experiments"
    path = folder / f"{arguments.experiment}{'-small' * arguments.small}.json"
    for name in arguments.pieces or pieces:
        print(f"{arguments.experiment}: {name}", file=sys.stderr)
        result = run(pieces[name], arguments.small)
        results = report.load(path) | {name: result}
        path.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
    print(report.TABLES[arguments.experiment](results))
    if arguments.record:
        report.write_page()


if __name__ == "__main__":
    main()
