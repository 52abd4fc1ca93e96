"""Generate inputs for earthquakes: synthetic events in the schemas of three published catalogs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from data.text import ASCII_ALPHABETS, generate_vocabulary

ROWS_PER_BLOCK = 200_000
EVENT_TYPES = ("earthquake", "quarry blast", "explosion", "rock burst")
NON_EARTHQUAKE_FRACTION = 0.015
MILLIS_PER_YEAR = 31_556_952_000


@dataclass(frozen=True)
class CatalogSchema:
    header: str
    row_template: str  # {name} is a column from `_generate_columns`
    year_range: tuple[int, int]


COMCAT = CatalogSchema(
    "time,latitude,longitude,depth,mag,magType,nst,gap,dmin,rms,net,id,updated,place,type,"
    "horizontalError,depthError,magError,magNst,status,locationSource,magSource\n",
    "{date}T{time}.{millis}Z,{latitude},{longitude},{depth},{magnitude},ml,{count},{gap},{error},"
    '{rms},us,us{id},{date}T23:59:59.{millis}Z,"{count}km NNE of {town}, {region}",{type},{rms},'
    "{error},{rms},{count},reviewed,us,us\n",
    (2012, 2024),
)
KAGGLE = CatalogSchema(
    "Date,Time,Latitude,Longitude,Type,Depth,Depth Error,Depth Seismic Stations,Magnitude,"
    "Magnitude Type,Magnitude Error,Magnitude Seismic Stations,Azimuthal Gap,Horizontal Distance,"
    "Horizontal Error,Root Mean Square,ID,Source,Location Source,Magnitude Source,Status\n",
    "{month_first_date},{time},{latitude},{longitude},{title_case_type},{depth},,,{magnitude},MW,,,"
    "{gap},,,{rms},USP{id},US,US,HRV,Reviewed\n",
    (1965, 2016),
)
_NOAA_IMPACT_COLUMNS = [
    *("Deaths", "Death Description", "Damage ($Mil)", "Damage Description"),
    *("Missing", "Missing Description", "Injuries", "Injuries Description"),
    *("Houses Destroyed", "Houses Destroyed Description"),
    *("Houses Damaged", "Houses Damaged Description"),
]
_NOAA_COLUMNS = [
    *("Search Parameters", "Year", "Mo", "Dy", "Hr", "Mn", "Sec", "Tsu", "Vol", "Location Name"),
    *("Latitude", "Longitude", "Focal Depth (km)", "Mag", "MMI Int"),
    *_NOAA_IMPACT_COLUMNS,
    *(f"Total {name}" for name in _NOAA_IMPACT_COLUMNS),
]
_NOAA_SEARCH_ROW = '"[""1950 <= Year >= 2024""]"' + "\t" * (len(_NOAA_COLUMNS) - 1)
_NOAA_IMPACT_TEMPLATE = "\t{count}\t1" + "\t" * (len(_NOAA_IMPACT_COLUMNS) - 2)
NOAA = CatalogSchema(
    "\t".join(f'"{name}"' for name in _NOAA_COLUMNS) + f"\n{_NOAA_SEARCH_ROW}\n",
    '\t{year}\t{month}\t{day}\t{hour}\t{minute}\t{second}\t\t\t"{region}:  {town}, {town}"'
    "\t{latitude}\t{longitude}\t{depth}\t{magnitude}\t" + _NOAA_IMPACT_TEMPLATE * 2 + "\n",
    (1950, 2024),
)


def _generate_columns(
    rng, row_indexes: np.ndarray, epoch_millis: np.ndarray, location_names: pl.Series
) -> dict[str, pl.Expr]:
    """Return, by name, the columns of random events at the times `epoch_millis`."""
    row_count = len(row_indexes)

    def to_column(values) -> pl.Expr:
        return pl.lit(pl.Series(values))

    def sample_uniform(low: float, high: float, decimals: int) -> pl.Expr:
        return to_column(rng.uniform(low, high, row_count).round(decimals))

    def sample_locations() -> pl.Expr:
        return pl.lit(location_names.gather(rng.integers(len(location_names), size=row_count)))

    timestamps = pl.lit(pl.Series(epoch_millis).cast(pl.Datetime("ms")))
    iso_timestamps = timestamps.cast(pl.String)
    components = ("year", "month", "day", "hour", "minute", "second")
    event_types = pl.Series(EVENT_TYPES)
    is_other_type = rng.random(row_count) < NON_EARTHQUAKE_FRACTION
    type_indexes = np.where(is_other_type, rng.integers(1, len(event_types), size=row_count), 0)
    return {
        **{name: getattr(timestamps.dt, name)() for name in components},
        "date": iso_timestamps.str.head(10),
        "time": iso_timestamps.str.slice(11, 8),
        "millis": iso_timestamps.str.tail(3),
        "month_first_date": timestamps.dt.strftime("%m/%d/%Y"),
        "id": to_column(row_indexes + 70_000_000),
        "type": pl.lit(event_types.gather(type_indexes)),
        "title_case_type": pl.lit(event_types.str.to_titlecase().gather(type_indexes)),
        "latitude": sample_uniform(-70, 70, 4),
        "longitude": sample_uniform(-180, 180, 4),
        "depth": sample_uniform(0, 120, 2),
        "magnitude": to_column((0.5 + rng.exponential(1.2, row_count)).clip(max=9).round(2)),
        "count": to_column(rng.integers(1, 99, size=row_count)),
        "gap": to_column(rng.integers(20, 300, size=row_count)),
        "error": sample_uniform(0, 2, 3),
        "rms": sample_uniform(0, 1, 2),
        "town": sample_locations(),
        "region": sample_locations(),
    }


def generate_catalog(
    rng, size: int, schema: CatalogSchema, alphabets=ASCII_ALPHABETS
) -> Iterator[bytes]:
    """Yield the header of `schema`, then blocks of rows in time order, each with a unique id."""
    words = pl.Series(generate_vocabulary(rng, 2000, alphabets))
    location_names = words.str.replace_all(r"\W", "").str.to_titlecase()
    start_millis, end_millis = ((year - 1970) * MILLIS_PER_YEAR for year in schema.year_range)
    template_parts = re.split(r"\{(\w+)\}", schema.row_template)
    row_format, column_names = "{}".join(template_parts[::2]), template_parts[1::2]

    def generate_rows(start: int, stop: int, total_count: int) -> bytes:
        row_indexes = np.arange(start, stop)
        time_fractions = (row_indexes + rng.random(len(row_indexes))) / total_count
        millis = start_millis + time_fractions * (end_millis - start_millis)
        columns = _generate_columns(rng, row_indexes, millis.astype(np.int64), location_names)
        rows = pl.format(row_format, *(columns[name] for name in column_names))
        return pl.select(rows.str.join("")).item().encode()

    row_count = size * 1000 // len(generate_rows(0, 1000, 1000))
    yield schema.header.encode()
    for start in range(0, row_count, ROWS_PER_BLOCK):
        yield generate_rows(start, min(start + ROWS_PER_BLOCK, row_count), row_count)
