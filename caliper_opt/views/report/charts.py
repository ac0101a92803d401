"""Charts as inline SVG. They hold no text from a user, and take their colours from the page."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from caliper_opt.jobs.curves import Curves, Point
from caliper_opt.records.evidence import Interval

# Matplotlib draws with these stand-ins, which then give way to the page's CSS variables.
INKS = {
    name: f"#0000{index:02x}"
    for index, name in enumerate(("muted", "line", "card", "accent", "good", "bad", "warn"), 1)
}
FEWEST_TASKS = 5  # a rate over fewer says little of the suite
WIDTHS = {"wide": 8.6, "narrow": 3.3}  # inches; a chart that is only scaled down is unreadable
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "caliper-opt",
    "font.size": 9,
    "axes.edgecolor": INKS["line"],
    "axes.labelcolor": INKS["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": INKS["line"],
    "text.color": INKS["muted"],
    "xtick.color": INKS["line"],
    "xtick.labelcolor": INKS["muted"],
    "ytick.labelcolor": INKS["muted"],
    "ytick.left": False,
}


@dataclass(frozen=True)
class Bar:
    label: str
    estimate: float
    interval: Interval


def arm_ink(arm: int, arms: int) -> str:
    return "accent" if arm == arms - 1 else ("muted", "good", "bad")[arm % 3]


def gain_chart(bars: Sequence[Bar], bar_to_clear: float) -> Markup:
    def draw(axes: Axes) -> None:
        for row, bar in enumerate(bars):
            low, high = (100 * end for end in bar.interval)
            clear = "good" if bar.interval[0] > bar_to_clear else "bad" if high < 0 else "warn"
            axes.plot(
                [low, high], [row, row], color=INKS[clear], lw=7, alpha=0.35, solid_capstyle="butt"
            )
            axes.plot([100 * bar.estimate], [row], "o", color=INKS[clear], ms=8)
        axes.axvline(0, color=INKS["muted"], lw=1)
        if bar_to_clear:
            axes.axvline(100 * bar_to_clear, color=INKS["bad"], lw=1, ls="--")
        axes.margins(x=0.1)
        axes.set_yticks(range(len(bars)), [bar.label for bar in bars])
        axes.set_ylim(len(bars) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:+g}" if x else "0"))
        axes.set_xlabel("change in pass rate, in points")

    return _both_widths(draw, height=0.62 + 0.3 * len(bars))


def curves_chart(curves: Curves, arms: int) -> Markup:
    def spend(point: Point) -> float:
        return point.cost if curves.cost else point.trials

    def band(axes: Axes, line: Sequence[Point], ink: str) -> None:
        points = [point for point in line if point.tasks >= min(FEWEST_TASKS, line[-1].tasks)]
        across = list(map(spend, points))
        low, high = ([point.rate.interval[end] for point in points] for end in (0, 1))
        axes.fill_between(across, low, high, color=INKS[ink], alpha=0.16, lw=0)
        rates = [point.rate.value for point in points]
        axes.plot(across, rates, "-o", color=INKS[ink], lw=2, ms=4, markevery=[-1], clip_on=False)

    def draw(axes: Axes) -> None:
        if curves.search:
            band(axes, curves.search, "warn")
            marks = [spend(p) for p in curves.changes], [p.rate.value for p in curves.changes]
            axes.plot(*marks, "D", mec=INKS["warn"], mfc=INKS["card"], mew=1.5, ms=6, clip_on=False)
        for arm, line in sorted(curves.arms.items()):
            band(axes, line, arm_ink(arm, arms))
        if curves.search and curves.arms:
            axes.axvline(spend(curves.search[-1]), color=INKS["muted"], lw=1, ls=":")
        axes.set(ylim=(0, 1), xlim=(0, 1.02 * (curves.cost or curves.trials)))
        axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(
            MaxNLocator("auto", steps=[1, 2, 5, 10], integer=not curves.cost)
        )
        axes.grid(axis="y")
        axes.set_xlabel("dollars spent" if curves.cost else "trials spent")

    return _both_widths(draw, height=2.8)


def _both_widths(draw: Callable[[Axes], None], height: float) -> Markup:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's matplotlibrc must not restyle the report
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        return Markup("".join(_svg(draw, name, width, height) for name, width in WIDTHS.items()))


def _svg(draw: Callable[[Axes], None], name: str, width: float, height: float) -> str:
    figure = Figure((width, height), layout="constrained")
    draw(figure.subplots())
    buffer = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", transparent=True, metadata=no_metadata)
    svg = buffer.getvalue()
    for ink, stand_in in INKS.items():
        svg = svg.replace(stand_in, f"var(--{ink})")
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"|<style.*?</style>', "", svg)
    return svg.replace("<svg", f'<svg class="{name}" aria-hidden="true"', 1)
