#!/usr/bin/env python3
"""Draws frame rates against size: owlight bench --json | benches/chart.py docs/speed.svg"""

import json
import sys

from matplotlib import pyplot, ticker

LINES = {
    ("msr", None): "Multi-scale Retinex",
    ("auto", None): "Default enhancement",
    ("all", "tracking"): "All stages, tracking",
    ("all", "searching"): "All stages, searching",
}


def main() -> None:
    rows = [json.loads(line) for line in sys.stdin]
    slots = max(row["slots"] for row in rows)
    pyplot.rcParams.update(
        {"svg.fonttype": "none", "svg.hashsalt": "", "font.family": "sans-serif"}
    )
    figure, axes = pyplot.subplots(figsize=(7.5, 4), layout="constrained")
    for place, (key, label) in enumerate(LINES.items()):
        own = [row for row in rows if (row["case"], row["mode"]) == key and row["slots"] == slots]
        heights = [row["size"][1] for row in own]
        if place == 0:
            ceiling = [row["ceiling_fps"] for row in own]
            axes.loglog(heights, ceiling, "--", color="grey", label="The bus, up and down at once")
            axes.set_xticks(heights, [f"{height}p" for height in heights])
        axes.plot(heights, [row["fps"] for row in own], "o-", label=label)
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(ylabel="Frames a second", title=f"{rows[0]['device']}, from host memory and back")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
