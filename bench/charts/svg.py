"""Charts and tables for the generated parts of the documentation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

WIDTH = 760
MARGIN = 16
BAR = 16
GROUP_GAP = 12
CHARACTER = 7  # about the width of one, at the size of the labels
# Okabe and Ito's colours, which readers who are colour-blind can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")


def figure(value: float) -> str:
    """Three significant digits, or the whole number."""
    if abs(value) >= 99.95 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value)))}f}"


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words)}</text>'


def _axis(values: Sequence[float], log: bool) -> tuple[list[float], Callable[[float], float]]:
    """The ticks, and a function from a value to its share of the axis."""
    if log:
        low = math.ceil(math.log10(min(values))) - 1
        high = math.ceil(math.log10(max(values)))
        ticks = [10.0**power for power in range(low, high + 1)]
        return ticks, lambda value: (math.log10(value) - low) / (high - low)
    top = max(values) or 1
    unit = 10.0 ** math.floor(math.log10(top / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= top)
    ticks = [step * index for index in range(math.ceil(top / step) + 1)]
    return ticks, lambda value: value / ticks[-1]


def _tick(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def bar_chart(title: str, unit: str, groups: Mapping[str, Mapping[str, float]], log: bool = False) -> str:
    """Horizontal bars: groups[label][series] is one bar. Several series get a legend."""
    series = list(dict.fromkeys(name for bars in groups.values() for name in bars))
    ticks, share = _axis([value for bars in groups.values() for value in bars.values()], log)
    left = 2 * MARGIN + CHARACTER * max(map(len, groups))
    span = WIDTH - left - 90
    heading = [_text(MARGIN, 26, title, ' font-size="15" font-weight="600"')]
    top = 44
    if len(series) > 1:
        x = MARGIN
        for name, colour in zip(series, COLOURS, strict=False):
            heading.append(f'<rect x="{x}" y="{top - 2}" width="11" height="11" fill="{colour}"/>')
            heading.append(_text(x + 16, top + 8, name))
            x += 36 + CHARACTER * len(name)
        top += 24

    body = []
    y = top + GROUP_GAP // 2
    for label, bars in groups.items():
        body.append(_text(left - 10, y + len(bars) * BAR / 2 + 3, label, ' text-anchor="end"'))
        for name, value in bars.items():
            length = max(span * share(value), 1)
            colour = COLOURS[series.index(name)]
            body.append(f'<rect x="{left}" y="{y}" width="{length:.1f}" height="{BAR - 2}" fill="{colour}"/>')
            body.append(_text(left + length + 6, y + 11, figure(value), ' font-size="11"'))
            y += BAR
        y += GROUP_GAP

    grid = []
    quiet = ' text-anchor="middle" font-size="11" fill="#59636e"'
    for tick in ticks:
        at = left + span * share(tick)
        grid.append(f'<path d="M{at:.1f} {top}V{y - 4}" stroke="#d8dee4"/>')
        grid.append(_text(at, y + 10, _tick(tick), quiet))
    grid.append(_text(left + span / 2, y + 28, unit + (" (logarithmic)" if log else ""), quiet))

    # Its own white ground keeps the chart readable on a dark page.
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 42}" '
            f'viewBox="0 0 {WIDTH} {y + 42}" role="img" font-family="sans-serif" font-size="12" '
            'fill="#1f2328">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
            *heading,
            *grid,
            *body,
            "</svg>\n",
        ]
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str | float]], text_columns: int = 1) -> str:
    """A Markdown table whose columns after the first `text_columns` are aligned right."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(headings))]
    cells = [[cell if isinstance(cell, str) else figure(cell) for cell in row] for row in rows]
    return "\n".join("| " + " | ".join(row) + " |" for row in [list(headings), rule, *cells])


def replace_section(page: Path, name: str, text: str) -> None:
    """Puts `text` between the lines <!-- begin name --> and <!-- end name --> of a page."""
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = page.read_text(encoding="utf-8").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"{page} lacks the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n{text.strip()}\n{end}{after}", encoding="utf-8")
