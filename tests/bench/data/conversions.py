"""Convert a generated text file to another file format."""

import gzip
import shutil
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow

# In a template, @name@ is the value of the ComCat column `name`.
GEOJSON_FEATURE_TEMPLATE = (
    '{"type":"Feature","properties":{"mag":@mag@,"place":"@place@","time":@epoch@,"type":"@type@"},'
    '"geometry":{"type":"Point","coordinates":[@longitude@,@latitude@,@depth@]},"id":"@id@"}'
)
QUAKEML_EVENT_TEMPLATE = (
    '<event publicID="smi:@id@"><type>@type@</type><origin publicID="smi:o@id@">'
    "<time><value>@time@</value></time><latitude><value>@latitude@</value></latitude>"
    "<longitude><value>@longitude@</value></longitude></origin>"
    '<magnitude publicID="smi:m@id@"><mag><value>@mag@</value></mag></magnitude></event>'
)
COPY_BUFFER_BYTES = 1 << 20


def _read_csv(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False)


def _format_events(path: Path, template: str) -> pl.Series:
    """Return `template` filled in for each row of the ComCat file at `path`."""
    epoch_millis = pl.col("time").str.to_datetime(time_zone="UTC").dt.epoch("ms")
    expressions = [
        pl.col(part) if index % 2 else pl.lit(part)
        for index, part in enumerate(template.split("@"))
    ]
    table = _read_csv(path).with_columns(epoch=epoch_millis)
    return table.select(pl.concat_str(expressions)).to_series()


def _write_gzip(input_path: Path, output_path: Path) -> None:
    with open(input_path, "rb") as reader, gzip.open(output_path, "wb", compresslevel=1) as writer:
        shutil.copyfileobj(reader, writer, COPY_BUFFER_BYTES)


def _write_zstd(input_path: Path, output_path: Path) -> None:
    with (
        open(input_path, "rb") as reader,
        pyarrow.CompressedOutputStream(str(output_path), "zstd") as writer,
    ):
        shutil.copyfileobj(reader, writer, COPY_BUFFER_BYTES)


def _write_parquet(input_path: Path, output_path: Path) -> None:
    _read_csv(input_path).write_parquet(output_path)


def _write_workbook(input_path: Path, output_path: Path) -> None:
    workbook, table = openpyxl.Workbook(write_only=True), _read_csv(input_path)
    sheet = workbook.create_sheet()
    for row in [table.columns, *table.rows()]:
        sheet.append(row)
    workbook.save(output_path)


def _write_geojson(input_path: Path, output_path: Path) -> None:
    features = ",\n".join(_format_events(input_path, GEOJSON_FEATURE_TEMPLATE))
    output_path.write_text('{"type":"FeatureCollection","features":[' + features + "]}")


def _write_quakeml(input_path: Path, output_path: Path) -> None:
    events = "\n".join(_format_events(input_path, QUAKEML_EVENT_TEMPLATE))
    output_path.write_text(
        '<quakeml xmlns="http://quakeml.org/xmlns/bed/1.2">'
        f"<eventParameters>\n{events}</eventParameters></quakeml>"
    )


# file extension: a function of the input path and the output path
CONVERTERS = {
    "gz": _write_gzip,
    "zst": _write_zstd,
    "parquet": _write_parquet,
    "xlsx": _write_workbook,
    "geojson": _write_geojson,
    "xml": _write_quakeml,
}
