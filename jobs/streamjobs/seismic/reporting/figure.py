"""The figure that every plot is drawn on, in the driver. Matplotlib is imported only for that."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from streamjobs.seismic.reporting.titles import replace_unprintable

LIGHT_COLOR, DARK_COLOR, LINE_COLOR = "#6f9fd0", "#2f5f94", "#b8391f"
_TITLE_CHARACTERS_PER_INCH = 9
_MAX_TITLE_LINES = 6  # more would leave no height for the axes


class Plot(NamedTuple):
    """What the options and the run say about a plot, apart from its data."""

    path: str
    title: str | None  # from --title
    conditions: list[str]  # the filters and the time zone

    def draw_title(self, figure: Any, heading: str) -> None:
        """Draw --title or, without it, `heading` above the conditions."""
        width = int(_TITLE_CHARACTERS_PER_INCH * figure.get_figwidth())
        if self.title is None:
            lines = [heading]
            for condition in self.conditions:  # a line never ends inside a condition
                if len(lines) > 1 and len(lines[-1] + condition) < width:
                    lines[-1] += f"; {condition}"
                else:
                    lines.append(condition)
        else:
            lines = [
                line for text in self.title.splitlines() for line in textwrap.wrap(text, width)
            ]
        if len(lines) > _MAX_TITLE_LINES:
            lines[_MAX_TITLE_LINES - 1 :] = ["…"]
        if lines:
            figure.suptitle("\n".join(map(replace_unprintable, lines)), size=11, linespacing=1.4)


@contextmanager
def open_figure(path: str, size_inches: tuple[float, float] = (9, 4.5)) -> Iterator[Any]:
    """Yield a new figure, and then save it to `path`."""
    import matplotlib
    from matplotlib.figure import Figure

    from streamjobs.runners.report_files import open_report

    # A user's text is never TeX, and an SVG keeps it as text for the viewer's fonts.
    style: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    with matplotlib.rc_context({**style, "axes.spines.top": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=size_inches, dpi=110, layout="constrained")
        yield figure
        with open_report(path) as file:
            figure.savefig(file, format=path.rpartition(".")[2].lower())
