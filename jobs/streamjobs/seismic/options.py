"""The command line of the earthquakes job."""

from __future__ import annotations

import importlib.util
import io
import math
import zoneinfo
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from datetime import date, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from streamjobs.arguments import build_per_file_settings, parse_date_format, parse_delimiter
from streamjobs.errors import JobError
from streamjobs.io.days import DAY_MICROS
from streamjobs.io.file_globs import GlobValue, PerFileArgument
from streamjobs.io.timestamps import DateFormat
from streamjobs.job import Job
from streamjobs.seismic import periods
from streamjobs.seismic.query import (
    BoundingBox,
    Bounds,
    Circle,
    ParseOptions,
    PerFileOptions,
    Query,
)
from streamjobs.seismic.reporting.magnitude_frequency import MIN_BIN_WIDTH
from streamjobs.seismic.time_bounds import TimeBound, parse_time_bound, to_local_micros

_PERIOD_OPTIONS = ("--per", "--by", "--fill", "--output-date-format")
_CONFLICTING_OPTIONS = {
    "--events": (*_PERIOD_OPTIONS, "--magnitude-bins"),
    "--magnitude-bins": _PERIOD_OPTIONS,
    "--by": ("--fill",),
}
_COLUMN_ROLES = ("magnitude", "depth", "latitude", "longitude", "type", "id", "status", "updated")
_DEPTH_UNITS = ("km", "m", "mi")
_REQUIRED_OPTIONS = {
    "--output-format": "--events",
    "--completeness": "--magnitude-bins",
    "--title": "--plot",
}


def _parse_number(text: str) -> float:
    try:
        if math.isfinite(float(text)):
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number")


def _parse_time_bound(text: str) -> TimeBound:
    if bound := parse_time_bound(text):
        return bound
    raise ArgumentTypeError(
        f"{text!r} is not a date such as 2020-02-29, 2020-02 or 2020, "
        "or a time such as 2020-02-29T03:19:53"
    )


def _parse_bounding_box(text: str) -> BoundingBox:
    if text.count(",") == 3:
        west, south, east, north = map(_parse_number, text.split(","))
        if -90 <= south <= north <= 90 and max(abs(west), abs(east)) <= 360:
            return west, south, east, north
    raise ArgumentTypeError(f"{text!r} is not WEST,SOUTH,EAST,NORTH in degrees, south below north")


def _parse_circle(text: str) -> Circle:
    if text.count(",") == 2:
        latitude, longitude, radius_km = map(_parse_number, text.split(","))
        if abs(latitude) <= 90 and abs(longitude) <= 360 and radius_km >= 0:
            return latitude, longitude, radius_km
    raise ArgumentTypeError(f"{text!r} is not LATITUDE,LONGITUDE,KILOMETRES")


def _parse_magnitude(text: str) -> Decimal:
    return Decimal(repr(_parse_number(text)))


def _parse_bin_width(text: str) -> Decimal:
    width = _parse_magnitude(text)
    if not MIN_BIN_WIDTH <= width <= 10:
        raise ArgumentTypeError(f"{text!r} is not a width from {MIN_BIN_WIDTH} to 10")
    return width


def _parse_plot_path(text: str) -> str:
    if not text.lower().endswith((".png", ".svg", ".pdf")):
        raise ArgumentTypeError(f"{text!r} does not end in .png, .svg or .pdf")
    return text


class _Zone(NamedTuple):
    name: str
    data: bytes  # its TZif file

    def load_rules(self) -> tzinfo:
        return zoneinfo.ZoneInfo.from_file(io.BytesIO(self.data), self.name)


def _parse_zone(text: str) -> _Zone:
    """Return the IANA zone whose name is `text`, in any letter case."""
    from importlib import resources

    package = resources.files("tzdata")
    for name in (package / "zones").read_text("utf-8").split():
        if name.lower() == text.lower():
            return _Zone(name, (package / f"zoneinfo/{name}").read_bytes())
    raise ArgumentTypeError(f"{text!r} is not an IANA time zone such as Asia/Tokyo")


def _parse_column_role(text: str) -> tuple[str, str]:
    role, _, name = text.partition("=")
    if role.lower() in _COLUMN_ROLES and name.strip():
        return role.lower(), name
    raise ArgumentTypeError(f"{text!r} is not ROLE=NAME: the roles are {', '.join(_COLUMN_ROLES)}")


def _parse_depth_unit(text: str) -> str:
    if text not in _DEPTH_UNITS:
        raise ArgumentTypeError(f"{text!r} is not one of {', '.join(_DEPTH_UNITS)}")
    return text


def _parse_preferred_glob(text: str) -> PerFileArgument:
    if not text:
        raise ArgumentTypeError("an empty glob matches no input file")
    return PerFileArgument("--prefer", (GlobValue(text, text),))


def add_options(job: Job) -> None:
    add, add_for_driver = job.add_passthru_arg, job.add_launcher_arg

    def add_per_file(option: str, parse: Callable[[str], Any], metavar: str, help: str) -> None:
        settings = build_per_file_settings(option, parse)
        add_for_driver(option, metavar=f"[GLOB=]{metavar}", help=help, **settings)

    add_for_driver(
        "--explain", action="store_true", help="show how each file is read, and run no job"
    )
    add("--all-rows", action="store_true", help="no type filter, no merging")
    add(
        "--prefer",
        type=_parse_preferred_glob,
        action="append",
        default=[],
        metavar="GLOB",
        help="the files whose rows represent merged events",
    )
    add("--min-magnitude", type=_parse_number, metavar="M", help="only magnitudes from M")
    add("--max-magnitude", type=_parse_number, metavar="M", help="only magnitudes up to M")
    add("--min-depth", type=_parse_number, metavar="KM", help="only depths from KM")
    add("--max-depth", type=_parse_number, metavar="KM", help="only depths up to KM")
    add("--since", type=_parse_time_bound, metavar="T", help="only from this time or date")
    add("--until", type=_parse_time_bound, metavar="T", help="only up to and including this one")
    add("--bbox", type=_parse_bounding_box, metavar="W,S,E,N", help="only inside this box")
    add("--near", type=_parse_circle, metavar="LAT,LON,KM", help="only within KM of this point")
    add_for_driver(
        "--timezone", type=_parse_zone, metavar="ZONE", help="days in this IANA zone, not in UTC"
    )
    add("--per", choices=list(periods.DEFAULT_FORMATS), help="the period to count (default: day)")
    add("--by", metavar="COLUMN", help="count per value of this column")
    add("--magnitude-bins", type=_parse_bin_width, metavar="WIDTH", help="count per magnitude")
    add("--events", action="store_true", help="print the events themselves, as CSV")
    add("--output-format", choices=["csv", "quakeml"], help="the format of --events")
    add("--completeness", type=_parse_magnitude, metavar="M", help="the magnitude of completeness")
    add("--fill", action="store_true", help="also print periods with no events")
    add("--output-date-format", metavar="F", help="format dates with strftime")
    add_for_driver(
        "--plot", type=_parse_plot_path, metavar="FILE", help="also draw a PNG, SVG or PDF"
    )
    add_for_driver("--title", metavar="TEXT", help="the title of the plot")
    add_per_file("--input-timezone", _parse_zone, "ZONE", "of times that state no zone")
    add_per_file("--date-column", str, "NAME", "the column with the event's date")
    add_per_file("--date-format", parse_date_format, "F", "dates' strptime format")
    add_per_file("--column", _parse_column_role, "ROLE=NAME", f"for {', '.join(_COLUMN_ROLES)}")
    add_per_file("--depth-unit", _parse_depth_unit, "km|m|mi", "of depths that state no unit")
    add("--delimiter", type=parse_delimiter, metavar="C", help="the field delimiter")
    add("--strict", action="store_true", help="fail at the first row with no readable date")


def find_usage_error(options: Namespace) -> str | None:
    """Return the message for the first invalid combination of `options`, if there is one."""
    given = {
        "--" + name.replace("_", "-")
        for name, value in vars(options).items()
        if value is not None and value is not False
    }
    for option, conflicting_options in _CONFLICTING_OPTIONS.items():
        for other_option in conflicting_options:
            if option in given and other_option in given:
                return f"{option} takes no {other_option}"
    for option, required_option in _REQUIRED_OPTIONS.items():
        if option in given and required_option not in given:
            return f"{option} needs {required_option}"
    if options.by and options.output_date_format and not options.per:
        return "--by prints no dates without --per, so it takes no --output-date-format"
    for quantity, (low, high) in (
        ("magnitude", _make_bounds(options.min_magnitude, options.max_magnitude)),
        ("depth", _make_bounds(options.min_depth, options.max_depth)),
    ):
        if low > high:
            return f"--min-{quantity} is above --max-{quantity}"
    if options.by == "":
        return "--by needs a column's name"
    zone = options.timezone and options.timezone.load_rules()
    if any(first > last for first, last in _resolve_bounds(options.since, options.until, zone)):
        return "--since is after --until"
    if options.plot and options.output_date_format:
        from streamjobs.seismic.reporting.plots import is_reversible_format

        if not is_reversible_format(options.per or "day", options.output_date_format):
            return "--plot needs an --output-date-format that identifies the period, with %Y"
    return None


class BroadcastValues(NamedTuple):
    """What tasks get from the driver. A node's clock and time zone database may differ from its."""

    output_zone: _Zone | None
    per_file_options: PerFileOptions  # with a _Zone for each zone, and text for each date format
    today: date


def prepare_broadcast(options: Namespace) -> BroadcastValues:
    if options.plot and not importlib.util.find_spec("matplotlib"):  # fail before the job runs
        raise JobError('--plot needs matplotlib: run pip install ".[plot]" in the checkout')
    per_file_options = PerFileOptions(
        options.date_column,
        options.date_format,
        options.input_timezone,
        options.column,
        options.depth_unit,
    )
    return BroadcastValues(options.timezone, per_file_options, date.today())


def build_query(options: Namespace, broadcast: BroadcastValues) -> Query:
    counts_periods = not (options.by or options.magnitude_bins or options.events)
    zone = broadcast.output_zone.load_rules() if broadcast.output_zone else None
    day_bounds, instant_bounds = _resolve_bounds(options.since, options.until, zone)
    return Query(
        all_rows=options.all_rows,
        magnitude_bounds=_make_bounds(options.min_magnitude, options.max_magnitude),
        depth_bounds=_make_bounds(options.min_depth, options.max_depth),
        day_bounds=day_bounds,
        instant_bounds=instant_bounds,
        has_bound_offset=any(
            bound and bound.utc_offset for bound in (options.since, options.until)
        ),
        bounding_box=options.bbox,
        circle=options.near,
        output_zone=zone,
        period_unit=options.per or ("day" if counts_periods else None),
        group_column=options.by,
        bin_width=options.magnitude_bins,
        lists_events=options.events,
        preferred_globs=tuple(argument.candidates[0].value for argument in options.prefer),
    )


def build_parse_options(options: Namespace, broadcast: BroadcastValues) -> ParseOptions:
    """Return the options that all files share."""
    return ParseOptions(
        delimiter=options.delimiter,
        strict=options.strict,
        max_day=broadcast.today.toordinal() + 2,  # for eastern zones
        needs_day=options.per not in ("month", "year"),
    )


def build_per_file_options(broadcast: BroadcastValues) -> PerFileOptions:
    options, year = broadcast.per_file_options, broadcast.today.year
    return options._replace(
        date_format=[
            argument.map_values(lambda pattern: DateFormat(pattern, year))
            for argument in options.date_format
        ],
        input_zone=[argument.map_values(_Zone.load_rules) for argument in options.input_zone],
    )


def _resolve_bounds(
    since: TimeBound | None, until: TimeBound | None, zone: tzinfo | None
) -> tuple[Bounds, Bounds]:
    """Return `Query.day_bounds` and `Query.instant_bounds`, for the output zone `zone`."""
    first_day = last_day = first_instant = last_instant = None
    if since and since.has_time:
        first_instant = since.get_first_instant(zone)
        first_day = to_local_micros(first_instant, zone) // DAY_MICROS
    elif since:
        first_day = since.first_micros // DAY_MICROS
    if until and until.has_time:
        last_instant = until.get_last_instant(zone)
        last_day = to_local_micros(last_instant, zone) // DAY_MICROS
    elif until:
        last_day = until.last_micros // DAY_MICROS
    return _make_bounds(first_day, last_day), _make_bounds(first_instant, last_instant)


def _make_bounds(low: float | None, high: float | None) -> Bounds:
    return -math.inf if low is None else low, math.inf if high is None else high
