"""Draws docs/performance.svg from the --json of benchmarks.conversions: python -m benchmarks.chart FILE."""

import json
import math
import sys
from html import escape
from pathlib import Path

SERIES = {
    "numpy": ("NumPy", "#8c959f"),
    "torch": ("PyTorch", "#d08a2c"),
    "onednn": ("oneDNN", "#3f9c6d"),
    "ours": ("npulayout", "#1f5fbf"),
}
LEFT, DOUBLING, TOP, ROW = 330, 72, 60, 19
TICKS = (0.5, 1, 2, 4, 8, 16, 32)


def _x(ratio):
    return round(LEFT + DOUBLING * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0]), 1)


def _text(x, y, text, anchor="middle"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _dot(x, y, colour):
    return f'<circle cx="{x}" cy="{y}" r="4.5" fill="{colour}"/>'


def chart(results):
    right, bottom = _x(TICKS[-1]), TOP + ROW * len(results)
    parts = [f'<rect width="{right + 30}" height="{bottom + 34}" rx="6" fill="#fff"/>']
    for at, (label, colour) in enumerate(reversed(SERIES.values())):
        parts += [_dot(LEFT + 105 * at, 18, colour), _text(LEFT + 105 * at + 10, 22, label, "start")]
    for tick in TICKS:
        colour = "#57606a" if tick == 1 else "#e3e6ea"
        parts += [
            f'<path d="M{_x(tick)} {TOP - 10}V{bottom}" stroke="{colour}"/>',
            _text(_x(tick), TOP - 16, f"{tick}×"),
        ]
    for row, (name, ratios) in enumerate(results.items()):
        y = TOP + ROW * row + 4
        parts += [_text(LEFT - 12, y + 4, name, "end"), f'<path d="M{LEFT} {y}H{right}" stroke="#f0f2f4"/>']
        parts += [_dot(_x(ratios[key]), y, colour) for key, (_, colour) in SERIES.items() if key in ratios]
    parts.append(_text((LEFT + right) / 2, bottom + 20, "Time as a multiple of memcpy's; less is better"))
    size = f'viewBox="0 0 {right + 30} {bottom + 34}" font-family="system-ui, sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="#24292f">', *parts, "</svg>\n"])


if __name__ == "__main__":
    picture = Path(__file__).resolve().parents[1] / "docs" / "performance.svg"
    picture.write_text(chart(json.loads(Path(sys.argv[1]).read_text())), encoding="utf-8")
