"""Draws the manual's charts from its tables, so that each figure is written in one place."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[3] / "docs"
OURS, THEIRS = "#1f6fb2", "#b5532a"


def table_with(page: str, column: str) -> list[list[str]]:
    """The rows of the table that has this column."""
    paragraphs = (DOCS / page).read_text().split("\n\n")
    table = next(text for text in paragraphs if text.startswith("|") and f"| {column} |" in text)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def save(figure: Any, name: str) -> None:
    figure.savefig(DOCS / name, metadata={"Date": None, "Creator": None})


def draw_speed() -> None:
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
    titles = {
        "PyTorch, ms": "Training, against PyTorch's best mode",
        "ONNX Runtime, ms": "Batch 1, against ONNX Runtime",
    }
    for panel, (column, title) in zip(panels, titles.items(), strict=True):
        rows = table_with("performance.md", column)
        ratios = [float(row[-1]) for row in rows]
        colours = [OURS if ratio >= 1 else THEIRS for ratio in ratios]
        bars = panel.barh([row[0] for row in rows], ratios, color=colours)
        panel.bar_label(bars, fmt="%.2f", padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=title, xlabel="times as fast", xlim=(0, 1.15 * max(ratios)))
    panels[0].invert_yaxis()
    save(figure, "performance.svg")


def draw_memory() -> None:
    figure, panel = plt.subplots(figsize=(7, 3.4), layout="constrained")
    rows = table_with("memory.md", "Resident, MiB")
    points = {name: (float(mib), float(ms) / 1000) for name, mib, ms in rows}
    ours = sorted(point for name, point in points.items() if name.startswith("Tenon"))
    panel.plot(*zip(*ours, strict=True), marker="o", color=OURS)
    for name, point in points.items():
        if name.startswith("PyTorch"):
            panel.plot(*point, marker="s", color=THEIRS)
        if not name.startswith("Tenon, ") or point == ours[0]:  # more would crowd
            panel.annotate(name, point, (0, 7), textcoords="offset points", ha="center", size=8)
    right, top = (1.15 * max(axis) for axis in zip(*points.values(), strict=True))
    panel.set(xlabel="resident size, MiB", ylabel="seconds a step", xlim=(0, right), ylim=(0, top))
    panel.set_title("ResNet-50 at batch 32")
    save(figure, "memory.svg")


if __name__ == "__main__":
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tenon", "font.size": 9})
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    draw_speed()
    draw_memory()
