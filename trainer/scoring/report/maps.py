"""Maps of one floor, as SVG."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Ellipse
from matplotlib.ticker import MaxNLocator, PercentFormatter

from stream_app.engine.arrays import Doubles, Mask
from stream_app.registry.site_plan import Edges, Point
from trainer.scoring.report.charts import ACCENT, FAINT, INK, chart

SURVEYED = "#a9b3be"
OUTLINE = "#5b8c3e"
NO_FIX = "#4b2e9e"
LEARNED = "#7fc4dc"
ERROR_COLOURS = "YlOrRd"
MOST_POINTS = 6000
"""On one floor's map, the worst first. More would only hide one another."""
MOST_ANCHORS_NUMBERED = 60
"""On one floor. More numbers would hide the scans."""
SMALL = (3.5, 3.0)
"""In inches, for three in a row."""
LARGE = (5.4, 4.6)
"""For two in a row, at which a floor plan can be read."""

Corners = Sequence[Point]


class MapChart(NamedTuple):
    svg: bytes
    axes: Edges
    """As shares of the chart's width and height."""
    shown: Edges
    """The same edges in the site's coordinates."""

    @classmethod
    def of(cls, svg: io.BytesIO, axes: Axes) -> Self:
        """Once it has been drawn."""
        boxes = axes.get_position(), axes.viewLim
        return cls(svg.getvalue(), *((box.x0, box.y0, box.x1, box.y1) for box in boxes))


class FloorScans(NamedTuple):
    """Where one floor's scans were taken, in the survey's coordinates, and how each fared."""

    xy: Doubles
    error_m: Doubles
    located: Mask
    right_cell: Mask


class AnchorMark(NamedTuple):
    number: int
    x: float
    y: float
    is_given: bool


class FloorMarks(NamedTuple):
    """What one floor has besides its scans."""

    places: Doubles
    outlines: Sequence[Corners]
    anchors: Sequence[AnchorMark]


def floor_map(
    marks: FloorMarks,
    scans: FloorScans,
    worst_m: float,
    spots: Mapping[int, tuple[Doubles, float]],
    metres_per_unit: tuple[float, float],
    size: tuple[float, float],
) -> MapChart:
    """In the survey's coordinates. `spots` are numbered rings, each with its centre and metres."""
    places, outlines, anchors = marks
    with chart(svg := io.BytesIO(), *size, xlabel="x", ylabel="y") as axes:
        zones = PolyCollection(outlines, facecolors="none", edgecolors=OUTLINE, linewidths=0.7)
        axes.add_collection(zones, autolim=False).set_rasterized(True)
        area = float(np.clip(4000 / max(len(places), 1), 2, 14))
        axes.scatter(
            places[:, 0], places[:, 1], area, SURVEYED, marker="s", linewidths=0, rasterized=True
        )
        order = np.where(scans.located, scans.error_m, np.inf).argsort()[-MOST_POINTS:]
        area = float(np.clip(2500 / max(len(order), 1), 6, 26))
        located, right_cell = scans.located[order], scans.right_cell[order]
        for marker, some in ("o", order[located & right_cell]), ("X", order[located & ~right_cell]):
            dots = axes.scatter(
                scans.xy[some, 0],
                scans.xy[some, 1],
                area * (1.6 if marker == "X" else 1),
                scans.error_m[some],
                marker=marker,
                cmap=ERROR_COLOURS,
                vmin=0,
                vmax=worst_m,
                edgecolors=INK,
                linewidths=0.25,
                rasterized=True,
            )
        x, y = scans.xy[order[~located]].T
        axes.scatter(x, y, area * 1.3, NO_FIX, marker="^", linewidths=0, rasterized=True)
        _draw_anchors(axes, anchors)
        for number, (centre, width_m) in spots.items():
            half_width = width_m / 2 / np.array(metres_per_unit)
            # The ring passes through the corners of its square patch.
            diameters = 2 * np.sqrt(2) * half_width
            axes.add_patch(
                Ellipse(tuple(centre), *diameters, fill=False, color=ACCENT, linewidth=1.6)
            )
            axes.annotate(
                str(number),
                tuple(centre + half_width),
                color="white",
                ha="center",
                va="center",
                fontsize=8,
                bbox={"boxstyle": "circle,pad=0.2", "color": ACCENT},
            )
        axes.autoscale_view()
        axes.ticklabel_format(style="plain", useOffset=False)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(3))
        axes.figure.colorbar(dots, extend="max", aspect=30, pad=0.02).outline.set_visible(False)
        _as_map(axes, metres_per_unit)
    return MapChart.of(svg, axes)


def _draw_anchors(axes: Axes, anchors: Sequence[AnchorMark]) -> None:
    if not anchors:
        return
    _, x, y, is_given = np.array(anchors).T
    colours = np.where(is_given, "white", LEARNED).tolist()
    axes.scatter(x, y, 42, colours, marker="D", edgecolors=INK, linewidths=1.1, zorder=3)
    for anchor in anchors if len(anchors) <= MOST_ANCHORS_NUMBERED else ():
        axes.annotate(
            str(anchor.number),
            (anchor.x, anchor.y),
            (6, 3),
            textcoords="offset points",
            fontsize=8,
            bbox={"boxstyle": "round,pad=0.1", "color": "white", "alpha": 0.75},
        )


def zone_map(
    outlines: Sequence[Corners], wrong_shares: Sequence[float], metres_per_unit: tuple[float, float]
) -> MapChart:
    """A share is NaN for a zone with no scans."""
    with chart(svg := io.BytesIO(), *LARGE) as axes:
        colours = mpl.colormaps[ERROR_COLOURS].with_extremes(bad=FAINT)
        zones = PolyCollection(outlines, cmap=colours, edgecolors=INK, linewidths=0.7, alpha=0.6)
        zones.set(array=np.ma.masked_invalid(wrong_shares), clim=(0, 1), rasterized=True)
        axes.add_collection(zones)
        axes.autoscale_view()
        axes.set_axis_off()
        bar = axes.figure.colorbar(zones, aspect=30, pad=0.02, format=PercentFormatter(1))
        bar.outline.set_visible(False)
        _as_map(axes, metres_per_unit)
    return MapChart.of(svg, axes)


def _as_map(axes: Axes, metres_per_unit: tuple[float, float]) -> None:
    """To scale, and transparent, so that a floor plan can lie under it."""
    axes.set_aspect(metres_per_unit[1] / metres_per_unit[0], "datalim")
    axes.grid(visible=False)
    axes.set_facecolor("none")
    axes.figure.set_facecolor("none")
