"""What the user asks for, and what the user says about the input."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from datetime import tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from streamjobs.io.days import DAY_MICROS
from streamjobs.io.file_globs import PerFileArgument, select_values
from streamjobs.io.timestamps import DateFormat
from streamjobs.seismic.time_bounds import HOUR_MICROS, to_local_micros

BoundingBox = tuple[float, float, float, float]  # west, south, east, north
Circle = tuple[float, float, float]  # latitude, longitude, radius in kilometres
Bounds = tuple[float, float]  # both inclusive
UNBOUNDED: Bounds = -math.inf, math.inf
_NO_MAX_DAY = 10**9
# The columns of --events that come before the file's name, and those that follow it
LEADING_ROLES = ["latitude", "longitude", "depth", "magnitude", "type", "id"]
TRAILING_ROLES = ["magnitude type", "location"]
LISTED_ROLES = LEADING_ROLES + TRAILING_ROLES


class Query(NamedTuple):
    """Which rows count, and how they are grouped."""

    all_rows: bool = False
    magnitude_bounds: Bounds = UNBOUNDED
    depth_bounds: Bounds = UNBOUNDED
    day_bounds: Bounds = UNBOUNDED  # in the output zone
    instant_bounds: Bounds = UNBOUNDED  # within those days; finite if a bound has a time of day
    has_bound_offset: bool = False  # a bound states a UTC offset other than 0
    bounding_box: BoundingBox | None = None
    circle: Circle | None = None
    output_zone: tzinfo | None = None
    # Rows are grouped by period, by a column or by both; or by magnitude bin; or not at all.
    period_unit: str | None = "day"
    group_column: str | None = None
    bin_width: Decimal | None = None
    lists_events: bool = False
    preferred_globs: tuple[str, ...] = ()  # a file that matches an earlier one represents an event

    @property
    def needs_magnitude(self) -> bool:
        return self.magnitude_bounds != UNBOUNDED or bool(self.bin_width)

    @property
    def needs_epicenter(self) -> bool:
        return bool(self.bounding_box or self.circle)

    @property
    def needs_depth(self) -> bool:
        return self.depth_bounds != UNBOUNDED

    @property
    def needs_instants(self) -> bool:
        """Whether a row's classification depends on its exact time, and not only on its day."""
        return self.lists_events or self.period_unit == "hour" or self.instant_bounds != UNBOUNDED

    @property
    def partial_days(self) -> set[int]:
        """The days of which `instant_bounds` includes only a part."""
        return {
            int(day)
            for day, instant, step in zip(self.day_bounds, self.instant_bounds, (-1, 1))
            if math.isfinite(instant)
            and to_local_micros(int(instant) + step, self.output_zone) // DAY_MICROS == day
        }

    @property
    def hour_bounds(self) -> Bounds:
        """The first and the last hour within the bounds, as `periods` numbers them."""
        first_hour, last_hour = (
            to_local_micros(int(instant), self.output_zone) // HOUR_MICROS
            if math.isfinite(instant)
            else 24 * day + hour
            for day, instant, hour in zip(self.day_bounds, self.instant_bounds, (0, 23))
        )
        return first_hour, last_hour

    @property
    def required_roles(self) -> list[str]:
        """The column roles that every file must have."""
        is_required = {
            "magnitude": self.needs_magnitude,
            "latitude": self.needs_epicenter,
            "longitude": self.needs_epicenter,
            "depth": self.needs_depth,
        }
        return [role for role in is_required if is_required[role]]


class ParseOptions(NamedTuple):
    """How to read a file."""

    delimiter: str | None = None
    date_column: str | None = None
    date_format: DateFormat | None = None
    input_zone: tzinfo | None = None  # of naive times
    column_names: Mapping[str, str] = {}  # by role; a name or a number, as the user gave it
    depth_unit: str | None = None  # "km", "m" or "mi"
    strict: bool = False
    max_day: int = _NO_MAX_DAY  # a later day is in the future
    needs_day: bool = True  # if not, a column of years or months is enough


class PerFileOptions(NamedTuple):
    """The ``[GLOB=]VALUE`` arguments for fields of ParseOptions."""

    date_column: Sequence[PerFileArgument] = ()
    date_format: Sequence[PerFileArgument] = ()
    input_zone: Sequence[PerFileArgument] = ()
    column_names: Sequence[PerFileArgument] = ()  # each value is a role and a name
    depth_unit: Sequence[PerFileArgument] = ()

    def apply_values(
        self, options: ParseOptions, file_name: str, unmatched_globs: Collection[str]
    ) -> ParseOptions:
        """Return `options` with the values for `file_name`."""
        for field, arguments in zip(self._fields, self):
            if values := select_values(arguments, file_name, unmatched_globs):
                value: Any = dict(values) if field == "column_names" else values[-1]
                options = options._replace(**{field: value})
        # The dates of a column that the user names may be in the future.
        return options._replace(max_day=_NO_MAX_DAY) if options.date_column else options
