"""Charts, as SVG. Users' names stay out of them, in the page around them."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from stream_app.engine.arrays import Doubles

INK = "#26323f"
FAINT = "#c5ccd4"
ACCENT = "#1f6f8b"
COLOURS = (ACCENT, "#d9822b", "#5b8c3e", "#a2436b", "#6c63b5", "#7a6652", INK, "#3aa6a0", "#c9a227")
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wayfix",
    "font.family": "sans-serif",
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#edf0f3",
    "xtick.color": "#66717d",
    "ytick.color": "#66717d",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
}


@contextmanager
def chart(svg: io.BytesIO, width: float, height: float, **labels: str) -> Iterator[Axes]:
    with mpl.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure((width, height), layout="constrained")
        yield figure.add_subplot(**labels)
        figure.savefig(svg, format="svg", dpi=160, metadata={"Date": None, "Creator": None})


def cdf(percentiles: Mapping[str, Sequence[float]], unit: str, width: float = 5.2) -> bytes:
    labels = {"xlabel": f"Error ({unit})", "ylabel": "Scans with at most this error"}
    with chart(svg := io.BytesIO(), width, width * 0.6, **labels) as axes:
        for number, (name, errors) in enumerate(percentiles.items()):
            dashes = ("-", "--", ":")[number // len(COLOURS) % 3]
            axes.plot(errors, np.linspace(0, 1, len(errors)), dashes, label=name)
        typical = np.median([errors[len(errors) * 98 // 100] for errors in percentiles.values()])
        axes.set(xlim=(0, max(typical * 1.1, 0.1)), ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if len(percentiles) > 1:
            axes.legend(loc="lower right")
    return svg.getvalue()


def lines(
    across: Sequence[float],
    series: Mapping[str, Sequence[float]],
    labels: tuple[str, str],
    chosen: float | None = None,
) -> bytes:
    with chart(svg := io.BytesIO(), 3.5, 2.5, xlabel=labels[0], ylabel=labels[1]) as axes:
        for name, values in series.items():
            axes.plot(across, values, label=name, marker="." if chosen is not None else "")
        if chosen is not None:
            axes.axvline(chosen, color=INK, linewidth=0.8, linestyle=":")
        if len(series) > 1:
            axes.legend(fontsize=8, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
    return svg.getvalue()


def cells_scatter(heard: Doubles, error_m: Doubles, scans: Doubles, names: Sequence[int]) -> bytes:
    labels = {"xlabel": "Access points that a training scan hears", "ylabel": "Mean error (m)"}
    with chart(svg := io.BytesIO(), 5.2, 3.3, **labels) as axes:
        axes.scatter(
            heard, error_m, 150 + 500 * scans / scans.max(), ACCENT, alpha=0.25, linewidths=0
        )
        for name, point in zip(names, zip(heard, error_m, strict=True), strict=True):
            axes.annotate(str(name), point, ha="center", va="center", fontsize=8)
        axes.margins(0.12)
    return svg.getvalue()
