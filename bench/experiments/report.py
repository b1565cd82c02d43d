"""Writes the tables and charts of docs/experiments.md from the recorded results."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench/charts"))
from svg import bar_chart, figure, replace_section, table  # noqa: E402

RESULTS = ROOT / "bench/experiments/results"
Result = dict[str, Any]
Results = dict[str, Result]  # by piece

VIEW_METHODS = {
    "update": "UPDATE per view",
    "table": "Counter table",
    "history": "History row per view",
    "redis": "Redis INCR",
    "idtally": "idtally",
    "paced": "idtally, paced",
}
SOURCES = {"sort": "SQL, sorting", "index": "SQL, index", "redis": "Redis sorted set", "idtally": "idtally"}
ENGINES = {"innodb": "InnoDB", "postgres": "PostgreSQL"}
KEYS = {
    "auto": "Auto-increment",
    "snowflake": "Snowflake",
    "uuid7": "UUID v7",
    "ulid": "ULID",
    "ulid_text": "ULID as text",
    "uuid4": "UUID v4",
}


def load(path: Path) -> Results:
    results: Results = json.loads(path.read_text()) if path.exists() else {}
    return results


def labelled(labels: dict[str, str], results: Results, prefix: str = "") -> list[tuple[str, Result]]:
    return [(label, results[prefix + name]) for name, label in labels.items() if prefix + name in results]


def ratios(rows: list[tuple[str, float, int]]) -> str:
    cells = [
        (what, f"{figure(ratio)}x", f"{target}x, " + ("met" if ratio >= target else "**missed**"))
        for what, ratio, target in rows
    ]
    return "\n\n" + table(["idtally against", "Ratio", "Target"], cells) if rows else ""


def views_table(results: Results) -> str:
    if len({tuple(result["totals"]) for result in results.values()}) != 1:
        raise SystemExit("the methods ended with different totals")
    headings = ["Method", "Views a second", "p99 of a view, ms", "SQL statements", "Binary log, bytes"]
    text = table(
        [*headings, "Edit to replica: median, ms", "worst, ms"],
        [
            (
                label,
                r["views"] / r["seconds"],
                r["view_ms"]["p99"],
                r["statements"],
                r["log_bytes"],
                r["edit_ms"]["p50"],
                r["edit_ms"]["max"],
            )
            for label, r in labelled(VIEW_METHODS, results)
        ],
    )
    compared = [
        ("idtally", "seconds", "throughput", 20),
        ("idtally", "log_bytes", "binary log", 100),
        ("paced", "log_bytes", "binary log, paced", 100),
    ]
    return text + ratios(
        [
            (f"UPDATE per view: {what}", results["update"][field] / results[ours][field], target)
            for ours, field, what, target in compared
            if {"update", ours} <= results.keys()
        ]
    )


def views_chart(results: Results) -> str:
    unpaced = {name: result for name, result in results.items() if name != "paced"}
    bars = {label: {"rate": r["views"] / r["seconds"]} for label, r in labelled(VIEW_METHODS, unpaced)}
    return bar_chart(
        "Counting views of hot posts, until all are in the database", "views a second", bars, True
    )


def by_size(results: Results) -> list[tuple[str, Results]]:
    return [(f"{r['rows']:,}", r["sources"]) for r in sorted(results.values(), key=lambda r: int(r["rows"]))]


def pages_table(results: Results) -> str:
    text = table(
        ["Rows", "Source", "Any page: median, ms", "p90, ms", "First page: median, ms"],
        [
            (rows, label, r["any_page_ms"], r["any_page_p90_ms"], r["first_page_ms"])
            for rows, sources in by_size(results)
            for label, r in labelled(SOURCES, sources)
        ],
        text_columns=2,
    )
    return text + ratios(
        [
            (
                f"{SOURCES[name]}: any page of {rows}",
                s[name]["any_page_ms"] / s["idtally"]["any_page_ms"],
                target,
            )
            for rows, s in by_size(results)
            for name, target in (("sort", 50), ("index", 3))
        ]
    )


def pages_chart(results: Results) -> str:
    bars = {
        label: {f"{rows} rows": sources[name]["any_page_ms"] for rows, sources in by_size(results)}
        for name, label in SOURCES.items()
    }
    return bar_chart("A ranking page at any offset, through HTTP", "median ms; shorter is better", bars, True)


def inserts_table(results: Results) -> str:
    sizes = ("primary_bytes", "secondary_bytes", "heap_bytes", "log_bytes")
    return table(
        [
            "Database",
            "Key",
            "Rows a second",
            "in the last tenth",
            "Primary key, MiB",
            "Second index, MiB",
            "Heap, MiB",
            "Log written, MiB",
        ],
        [
            [database, label, r["rows_per_second"], r["last_tenth_rows_per_second"]]
            + [r[size] / 2**20 or "-" for size in sizes]
            for engine, database in ENGINES.items()
            for label, r in labelled(KEYS, results, f"{engine}/")
        ],
        text_columns=2,
    )


def by_key(results: Results, value: Callable[[Result], Any]) -> dict[str, dict[str, float]]:
    bars: dict[str, dict[str, float]] = {}
    for engine, database in ENGINES.items():
        for label, result in labelled(KEYS, results, f"{engine}/"):
            bars.setdefault(label, {})[database] = value(result)
    return bars


def inserts_chart(results: Results) -> str:
    return bar_chart(
        "Insert rate by kind of key", "rows a second", by_key(results, lambda r: r["rows_per_second"])
    )


def sizes_chart(results: Results) -> str:
    bars = by_key(results, lambda r: (r["primary_bytes"] + r["secondary_bytes"] + r["heap_bytes"]) / 2**20)
    return bar_chart("Size of the table with its indexes, by kind of key", "MiB; shorter is better", bars)


def conditions(results: Results) -> str:
    runs = [result["run"] for result in results.values()]
    machines = "; ".join(sorted({run["machine"] for run in runs}))
    servers = ", ".join(sorted({server for run in runs for server in run["servers"]}))
    loads = [run["load_before"] for run in runs]
    return (
        f"Measured on {machines}, with {servers}.\n"
        f"The pieces took {sum(run['seconds'] for run in runs)} s in all. "
        f"The load average before a piece was {min(loads)} to {max(loads)}."
    )


TABLES = {"views": views_table, "pages": pages_table, "inserts": inserts_table}
CHARTS = {
    "views": {"views": views_chart},
    "pages": {"pages": pages_chart},
    "inserts": {"inserts": inserts_chart, "sizes": sizes_chart},
}


def write_page() -> None:
    for experiment, write_table in TABLES.items():
        results = load(RESULTS / f"{experiment}.json")
        if not results:
            continue
        parts = [write_table(results)]
        for name, draw in CHARTS[experiment].items():
            (ROOT / f"docs/charts/experiment-{name}.svg").write_text(draw(results))
            parts.append(f"![Chart of {name}](charts/experiment-{name}.svg)")
        replace_section(ROOT / "docs/experiments.md", experiment, "\n\n".join([*parts, conditions(results)]))


if __name__ == "__main__":
    write_page()
