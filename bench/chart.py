"""Draws the README's chart from rows of `unmoat bench linear --json`.

Usage: chart.py bench/linear_h200.json > docs/linear.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LAYER = 14336, 4096
LINES = {
    "bitsandbytes": ("bitsandbytes NF4", "#d55e00"),
    "bf16": ("cuBLAS bf16", "#777777"),
    "unmoat": ("Unmoat NF4", "#0072b2"),
}
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 600, 270, 50, 575, 35, 225
TIMES = 10, 30, 100, 300, 1000


def _place(value: float, least: float, most: float, start: int, end: int) -> int:
    return round(start + (end - start) * math.log(value / least) / math.log(most / least))


def _text(x: int, y: int, words: object, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw(report: dict[str, Any]) -> Iterator[str]:
    case = *LAYER, "nf4", "plain"
    rows = [r for r in report["linear"] if (r["n"], r["k"], r["format"], r["scales"]) == case]
    xs = [_place(row["m"], rows[0]["m"], rows[-1]["m"], LEFT, RIGHT) for row in rows]

    def y(us: float) -> int:
        return _place(us, 0.8 * TIMES[0], TIMES[-1], BOTTOM, TOP)

    size = f'width="{WIDTH}" height="{HEIGHT}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield f'<rect {size} fill="white"/>'
    title = "Microseconds for a {} x {} layer on an {}".format(*LAYER, report["device"]["name"])
    yield _text(WIDTH // 2, 20, title)
    yield _text(WIDTH // 2, HEIGHT - 8, "Tokens")
    for us in TIMES:
        yield f'<path d="M{LEFT} {y(us)}H{RIGHT}" stroke="#ddd"/>'
        yield _text(LEFT - 8, y(us) + 4, us, "end")
    yield from (_text(x, BOTTOM + 18, row["m"]) for x, row in zip(xs, rows, strict=True))
    for index, (who, (label, colour)) in enumerate(LINES.items()):
        points = " ".join(f"{x},{y(row[who]['us'])}" for x, row in zip(xs, rows, strict=True))
        yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
        yield _text(LEFT + 10, TOP + 18 + 17 * index, label, "start", colour)
    yield "</svg>"


if __name__ == "__main__":
    print(*draw(json.loads(Path(sys.argv[1]).read_text())), sep="\n")
