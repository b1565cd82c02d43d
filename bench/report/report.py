"""Writes the tables and charts of docs/benchmarks.md from the benchmarks' JSON."""

from __future__ import annotations

import argparse
import json
import math
import os
import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "charts"))
from svg import bar_chart, figure, replace_section, table

# The first part of a row's name, or else its program's folder, decides the topic.
TOPICS = {
    "UUID, ULID and Snowflake": ("uuid", "uuid4", "uuid7", "ulid", "snowflake", "id", "text"),
    "Short and prefixed IDs": ("sqids", "hashids", "typeid", "prefixed", "dated", "sealed"),
    "Counter": ("counter", "batch", "flush", "flusher"),
    "Duplicate filter": ("dedupe",),
    "Ranking": ("ranking",),
    "Stores": ("store", "servers"),
    "Bindings": ("ffi",),
    "Command": ("cli",),
    "Other": (),
}
PEER_PACKAGES = ("libboost-headers", "libuuid", "parallel-hashmap", "folly")
NPM_PACKAGES = ("sqids", "hashids", "typeid-js")
MOST_IN_A_CHART = 32


@dataclass
class Row:
    name: str
    topic: str
    unit: str = ""
    ours: float = 0
    static: float | None = None
    peer_name: str = ""
    peer: float = 0
    ratio: float = 0
    target: float = 0
    skipped: str = ""
    quick: bool = False
    ratios: tuple[float, ...] = ()  # of all the runs, ascending

    @property
    def missed(self) -> bool:
        return self.ratio < self.target


def topic_of(name: str, folder: str) -> str:
    words = (name.partition("/")[0], folder)
    return next((topic for word in words for topic, areas in TOPICS.items() if word in areas), "Other")


def read_run(path: Path) -> list[Row]:
    try:
        rows = json.loads(path.read_text(encoding="utf-8"))
    except json.JSONDecodeError:
        raise SystemExit(f"{path} is from a run that did not finish: run it again or remove it") from None
    return [Row(topic=topic_of(row["name"], path.parent.name), **row) for row in rows]


def read_program(first_run: Path) -> list[Row]:
    """Each row from the run in which its ratio, or else its figure, is the median: the worse one of two."""
    runs: dict[str, list[Row]] = {}
    for path in first_run, *first_run.parent.glob(f"{first_run.stem}.*.json"):
        for row in read_run(path):
            runs.setdefault(row.name, []).append(row)
    for rows in runs.values():
        rows.sort(key=lambda row: (row.ratio, -row.ours))
    return [
        replace(rows[(len(rows) - 1) // 2], ratios=tuple(row.ratio for row in rows)) for rows in runs.values()
    ]


def read_results(results: Path, quick: bool) -> list[Row]:
    """The shared libraries' rows, each with the time of its static twin."""
    found: list[Row] = []
    for path in sorted((results / "shared").glob("*/*.json")):
        if len(path.suffixes) > 1:
            continue
        rows = read_program(path)
        if not quick and any(row.quick for row in rows):
            print(f"Left out {path}: it is from a --quick run.", file=sys.stderr)
            continue
        twin = results / "static" / path.parent.name / path.name
        twins = read_program(twin) if twin.exists() else []
        static = {row.name: row.ours for row in twins if not row.skipped and (quick or not row.quick)}
        for row in rows:
            row.static = static.get(row.name)
        found += rows
    if not found:
        raise SystemExit(f"{results} has no results: run `make bench-report`")
    return found


def peer_versions(peers: Path) -> str:
    versions = {}
    for path in peers.glob("*/conda-meta/*.json"):
        name, version, _ = path.stem.rsplit("-", 2)
        if name in PEER_PACKAGES and (path.parts[-3] == "conda" or name == "folly"):
            versions[name] = version
    for name in NPM_PACKAGES:
        if (path := peers / "node_modules" / name / "package.json").exists():
            versions[f"npm {name}"] = json.loads(path.read_text(encoding="utf-8"))["version"]
    return ", ".join(f"{name} {version}" for name, version in sorted(versions.items())) or "none"


def machine(compiler: str, flags: str, peers: Path) -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines())
    cpu = {field.strip(): value.strip() for field, _, value in lines}
    features = cpu.get("flags", "").split()
    processor = [cpu.get("model name", platform.machine())]
    if "cpu family" in cpu:
        processor.append(f"family {cpu['cpu family']} model {cpu['model']}")
    processor.append(f"{len(os.sched_getaffinity(0))} cores")
    names = {"avx2": "AVX2", "avx512vbmi": "AVX-512 VBMI", "hypervisor": "virtual"}
    processor += [name for feature, name in names.items() if feature in features]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    facts = [
        ("Processor", ", ".join(processor)),
        ("System", f"{system}, Linux {platform.release().partition('-')[0]}"),
        ("Compiler", f"{compiler}, `{flags}`"),
        ("Peers", peer_versions(peers)),
    ]
    return "\n".join(f"- {name}: {value}" for name, value in facts)


def times(ratio: float) -> str:
    return f"{figure(ratio)}x"


def spread(row: Row) -> str:
    if not row.peer_name or len(row.ratios) < 2:
        return ""
    return f"{figure(row.ratios[0])} to {figure(row.ratios[-1])}"


def rows_table(rows: Sequence[Row]) -> str:
    """Columns that no row fills are left out."""
    cells = [
        {
            "Routine": f"`{row.name}`",
            "Peer": row.peer_name,
            "Unit": row.unit,
            "idtally": figure(row.ours),
            "Static": "" if row.static is None else figure(row.static),
            "The peer": figure(row.peer) if row.peer_name else "",
            "Ratio": ""
            if not row.peer_name
            else f"**{times(row.ratio)}**"
            if row.missed
            else times(row.ratio),
            "All runs": spread(row),
            "Target": f"{row.target:.3g}x" + (", missed" if row.missed else "") if row.target else "",
        }
        for row in rows
    ]
    headings = [heading for heading in cells[0] if any(line[heading] for line in cells)]
    lines = [[line[heading].replace("|", "\\|") for heading in headings] for line in cells]
    return table(headings, lines, text_columns=headings.index("Unit") + 1)


def charts(topic: str, rows: Sequence[Row], folder: Path) -> list[str]:
    """Writes the topic's charts, and returns the lines that show them."""
    drawn = [row for row in rows if row.ratio > 0]
    names = [row.name for row in drawn]
    count = math.ceil(len(drawn) / MOST_IN_A_CHART) if len(drawn) > 1 else 0
    lines = []
    for index in range(count):
        groups: dict[str, dict[str, float]] = {}
        for row in drawn[index * len(drawn) // count : (index + 1) * len(drawn) // count]:
            label = f"{row.name} ({row.peer_name})" if names.count(row.name) > 1 else row.name
            groups[label] = {"measured": row.ratio, "target": row.target}
        values = [value for bars in groups.values() for value in bars.values()]
        chart = bar_chart(
            topic, "the peer's cost divided by ours", groups, log=max(values) > 30 * min(values)
        )
        name = f"benchmark-{topic.split()[0].strip(',').lower()}{f'-{index + 1}' if index else ''}.svg"
        (folder / name).write_text(chart, encoding="utf-8")
        lines.append(f"![{topic}: ratios beside their targets]({folder.name}/{name})")
    return lines


def targets(rows: Sequence[Row], folder: Path) -> str:
    folder.mkdir(exist_ok=True)
    for old in folder.glob("benchmark-*.svg"):
        old.unlink()
    floors = [row for row in rows if "/floor" in row.name]
    near_floor = {row.name.replace("/floor", "") for row in floors if not row.missed}
    missed = [row.name for row in rows if row.missed and row not in floors]
    count = len(rows) - len(floors)
    parts = [f"{count - len(missed)} of {count} targets are met."]
    for heading, near in ("Missed, but within 20% of their floor", True), ("Missed", False):
        if names := [f"`{name}`" for name in missed if (name in near_floor) == near]:
            parts[0] += f" {heading}: {', '.join(names)}."
    unsteady = [row for row in rows if row not in floors and not row.missed and row.ratios[0] < row.target]
    if unsteady:
        parts[0] += f" Met, but not in every run: {', '.join(f'`{row.name}`' for row in unsteady)}."
    for topic in TOPICS:
        if chosen := [row for row in rows if row.topic == topic]:
            parts += [f"### {topic}", *charts(topic, chosen, folder), rows_table(chosen)]
    return "\n\n".join(parts)


def others(rows: Sequence[Row]) -> str:
    parts = []
    for topic in TOPICS:
        if chosen := [row for row in rows if row.topic == topic and not row.skipped]:
            summary = f"<summary>{topic}: {len(chosen)} rows</summary>"
            parts.append(f"<details>\n{summary}\n\n{rows_table(chosen)}\n\n</details>")
    if skipped := [f"- `{row.name}`: {row.skipped}" for row in rows if row.skipped]:
        parts += ["Not measured:", "\n".join(skipped)]
    return "\n\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder that holds shared/ and static/")
    parser.add_argument("page", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="where the peers are installed")
    parser.add_argument("--compiler", required=True)
    parser.add_argument("--flags", required=True)
    parser.add_argument("--quick", action="store_true", help="take the rows of quick runs, to test this")
    options = parser.parse_args()

    rows = read_results(options.results, options.quick)
    with_target = [row for row in rows if row.target]
    about = machine(options.compiler, options.flags, options.peers)
    if options.quick:
        about += "\n- **These figures are from a quick run, which checks results and not times.**"
    replace_section(options.page, "machine", about)
    replace_section(options.page, "targets", targets(with_target, options.page.parent / "charts"))
    replace_section(options.page, "others", others([row for row in rows if not row.target]))
    print(f"{options.page}: {len(rows)} rows, {len(with_target)} with a target")


if __name__ == "__main__":
    main()
