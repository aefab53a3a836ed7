"""Draws the ratios in the table that `bench/run` prints. Markdown in, and SVG out."""

import math
import re
import sys
from html import escape

LEFT, DECADE, TOP, ROW = 470, 130, 46, 22
LOWEST, HIGHEST = 0.01, 20
TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
INK, FAINT, MET, MISSED = "#1f2328", "#d0d7de", "#0969da", "#bc4c00"
NUMBER = r"\d+(?:\.\d+)?"


def x_of(ratio: float) -> float:
    return round(LEFT + DECADE * math.log10(min(max(ratio, LOWEST), HIGHEST) / LOWEST), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words)}</text>'


def line(x: float, y: float, to_x: float, to_y: float, colour: str, width: int = 1) -> str:
    return f'<path d="M{x} {y}L{to_x} {to_y}" stroke="{colour}" stroke-width="{width}"/>'


def draw_row(y: int, cells: list[str]) -> list[str]:
    work, _, against, _, ratios, goal = cells
    ratio, *spread = map(float, re.findall(NUMBER, ratios))
    most = float(goal) if re.fullmatch(NUMBER, goal) else None
    colour = MISSED if most and ratio > most else MET
    parts = [text(LEFT - 12, y + 4, f"{work} / {against}".replace("`", ""), "end")]
    parts += [line(x_of(spread[0]), y, x_of(spread[1]), y, colour, 2)] if spread else []
    parts += [line(x_of(most), y - 7, x_of(most), y + 7, INK, 2)] if most else []
    return [*parts, f'<circle cx="{x_of(ratio)}" cy="{y}" r="4" fill="{colour}"/>']


def main() -> None:
    table = [[cell.strip() for cell in row.split("|")[1:-1]] for row in sys.stdin]
    rows = [cells for cells in table if len(cells) == 6 and re.match(NUMBER, cells[4])]
    width, height = x_of(HIGHEST) + 16, TOP + ROW * len(rows)
    title = "EZAF's figure as a multiple of the other's. Less is better; a bar is the goal, "
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    parts += [text(12, 16, title + "and orange misses it.")]
    for tick in TICKS:
        parts += [text(x_of(tick), TOP - 12, f"{tick:g}", "middle")]
        parts += [line(x_of(tick), TOP - 8, x_of(tick), height - 6, INK if tick == 1 else FAINT)]
    for number, cells in enumerate(rows):
        parts += draw_row(TOP + ROW * number + 6, cells)
    size = f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
