"""Writers of CSV text and of Excel and Parquet files, for use as test input.

Each file writer takes a path and `sheets`, a dictionary that maps sheet names to lists of rows.
"""

import csv
import io
import zipfile
from datetime import datetime
from itertools import chain

import openpyxl
import pyarrow
import pyarrow.parquet
import xlwt

EVENT_TIME = datetime(2021, 3, 13, 23, 30)
# A title row, a blank row, the header and three records, of which the last duplicates the first.
EVENTS = [
    ["Events"],
    [],
    ["id", "time", "place"],
    [1, EVENT_TIME, "é, x"],
    [2, EVENT_TIME, "y"],
    [1, EVENT_TIME, "é, x"],
]


def format_csv(rows, **dialect):
    """Return `rows` as CSV text. `dialect` goes to `csv.writer`; lines end in LF by default."""
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def map_fields(rows, transform):
    """Return a copy of `rows` with `transform` applied to every field."""
    return [[transform(field) for field in row] for row in rows]


def write_xlsx(path, sheets):
    workbook = openpyxl.Workbook()
    for sheet_name, rows in sheets.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def write_xls(path, sheets):
    workbook = xlwt.Workbook()
    datetime_style = xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    for sheet_name, rows in sheets.items():
        sheet = workbook.add_sheet(sheet_name)
        for row_index, row in enumerate(rows):
            for column_index, value in enumerate(row):
                if isinstance(value, datetime):
                    sheet.write(row_index, column_index, value, datetime_style)
                else:
                    sheet.write(row_index, column_index, value)
    workbook.save(str(path))


def write_raw_xlsx(path, rows_xml, shared_strings_xml=(), workbook_xml=""):
    """Write a workbook whose only sheet has the iterable `rows_xml`, as other writers may store it.

    `shared_strings_xml` has the ``si`` elements, and `workbook_xml` any settings.
    """
    schemas = "http://schemas.openxmlformats.org"
    namespace = f'xmlns="{schemas}/spreadsheetml/2006/main"'
    types = f"{schemas}/officeDocument/2006/relationships"

    def format_relationships(**targets_by_type):
        yield f'<Relationships xmlns="{schemas}/package/2006/relationships">'
        for name, target in targets_by_type.items():
            yield f'<Relationship Id="{name}" Type="{types}/{name}" Target="{target}"/>'
        yield "</Relationships>"

    parts = {
        "_rels/.rels": format_relationships(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": format_relationships(
            worksheet="sheet.xml", sharedStrings="sharedStrings.xml"
        ),
        "xl/workbook.xml": [
            f'<workbook {namespace} xmlns:r="{types}">{workbook_xml}<sheets>',
            '<sheet name="Data" sheetId="1" r:id="worksheet"/></sheets></workbook>',
        ],
        "xl/sharedStrings.xml": chain([f"<sst {namespace}>"], shared_strings_xml, ["</sst>"]),
        "xl/sheet.xml": chain(
            [f"<worksheet {namespace}><sheetData>"], rows_xml, ["</sheetData></worksheet>"]
        ),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in parts.items():
            with archive.open(name, "w") as part:
                part.writelines(chunk.encode() for chunk in chunks)


def write_parquet(path, sheets):
    """Write the sheet named "Data", without its title and blank rows, in row groups of two."""
    header, *rows = (row for row in sheets["Data"] if len(row) > 1)
    columns = dict(zip(header, zip(*rows)))
    pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=2)


WRITERS_BY_EXTENSION = {"xlsx": write_xlsx, "xls": write_xls, "parquet": write_parquet}
