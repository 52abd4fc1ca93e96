"""A workbook's cells keep their values, in bounded memory, or the job stops with the remedy."""

import csv
import io
import struct
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl.chart import BarChart
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from dedup import Dedup
from earthquakes import Earthquakes
from helpers.memory import PEAK_MEMORY_SCRIPT
from helpers.running import build_command, get_job_output, run_job
from helpers.table_files import WRITERS_BY_EXTENSION, format_csv, write_raw_xlsx, write_xlsx
from streamjobs.errors import JobError
from streamjobs.io import excel, xlsx

ERRORS = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"]
FORMULA_MESSAGE = "has a formula with no stored value in cell B2: recalculate and save"
UNCALCULATED = '<calcPr fullCalcOnLoad="1"/>'

parametrize_extensions = pytest.mark.parametrize("extension", ["xlsx", "xls"])


def save_workbook(workbook):
    """Return the bytes of an openpyxl or xlwt `workbook`."""
    stream = io.BytesIO()
    workbook.save(stream)
    return stream.getvalue()


def build_xlsx(rows, **options):
    workbook = openpyxl.Workbook()
    for name, value in options.items():
        setattr(workbook, name, value)
    for row in rows:
        workbook.active.append(row)
    return workbook


def build_raw_xlsx(*args, **kwargs):
    stream = io.BytesIO()
    write_raw_xlsx(stream, *args, **kwargs)
    return stream.getvalue()


def build_xls_cell(value, number_format="General", is_1904=False):
    workbook = xlwt.Workbook()
    workbook.dates_1904 = is_1904
    workbook.add_sheet("Data").write(0, 0, value, xlwt.easyxf(num_format_str=number_format))
    return save_workbook(workbook)


def read_csv_bytes(content):
    return b"".join(excel.read_as_csv(io.BytesIO(content), "book"))


def read_rows(content):
    return list(csv.reader(io.StringIO(read_csv_bytes(content).decode(), newline="")))


def get_error_message(content):
    with pytest.raises(JobError) as error:
        read_csv_bytes(content)
    return str(error.value)


# Values


@pytest.mark.parametrize("key_args", [[], ["--key=result"]])
def test_error_cells_stay_distinct_in_dedup(tmp_path, key_args):
    rows = [["result", "n"], *([value, 1] for value in [*ERRORS, None])]
    write_xlsx(tmp_path / "a.xlsx", {"Data": rows + rows[1:]})
    output = get_job_output(Dedup, "--keep-order", *key_args, tmp_path / "a.xlsx")
    assert output.decode() == format_csv(rows)


def test_error_cells_keep_their_text_in_xls():
    workbook = xlwt.Workbook()
    row = workbook.add_sheet("Data").row(0)
    for column, code in enumerate([0x2A, 0x07, 0x1D, 0x00, 0x24, 0x17, 0x0F]):
        row.set_cell_error(column, code)
    assert read_rows(save_workbook(workbook)) == [ERRORS]


def test_error_value_in_first_column_is_not_a_comment():
    table = b"id,note\n#N/A\n# end\n"
    assert get_job_output(Dedup, "--key=id", stdin=table) == b"id,note\n#N/A\n"
    result = run_job(Earthquakes, stdin=b"time,mag\n#N/A,1\n2021-03-14,3\n2021-03-14,3\n")
    assert "1 row with no readable date" in result.stderr


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<c t="e"><f>X</f><v>#SPILL!</v></c>', "#SPILL!"),
        ('<c t="str"><f>""</f><v></v></c>', ""),
        ("<c><f>1-1</f><v>0</v></c>", "0"),
        ('<c t="str"><f>X</f><v>a_x000D_b</v></c>', "a\rb"),
        ('<c t="inlineStr"><f>X</f><is><t>a</t></is></c>', "a"),
        ('<c t="inlineStr"><is><t>a&#13;b&#13;&#10;c\nd</t></is></c>', "a\rb\r\nc\nd"),
        ('<c t="inlineStr"><is><t>_x005F_x000D_ _xd83d__xde00_</t></is></c>', "_x000D_ 😀"),
        ('<c t="inlineStr"><is><t>_xD83D_</t></is></c>', "_xD83D_"),
        ('<c t="s"><v>0</v></c>', "東京\r"),
        ('<c t="s"><v>1</v></c>', " bold text "),
        ('<c t="b"><v>0</v></c>', "FALSE"),
        ('<c t="b"><v>1</v></c>', "TRUE"),
        ("<c><v>9007199254740993</v></c>", "9007199254740993"),
        ("<c><v>-12345678901234567891</v></c>", "-12345678901234567891"),
        ("<c><v>1.23456789012345E+18</v></c>", "1234567890123450000"),
        ("<c><v>1.1000000000000001</v></c>", "1.1"),
        ("<c><v>5.0</v></c>", "5"),
        ("<c><v>-0</v></c>", "0"),
        ('<c t="d"><v>1857-01-09T16:24:00.5</v></c>', "1857-01-09 16:24:00.500000"),
    ],
)
def test_stored_value_is_kept(cell, expected):
    shared_strings = [
        '<si><t>東京_x000D_</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh></si>',
        "<si><r><rPr><b/></rPr><t> bold</t></r><r><t> text </t></r></si>",
    ]
    content = build_raw_xlsx([f"<row><c><v>1</v></c>{cell}<c><v>2</v></c></row>"], shared_strings)
    assert read_rows(content) == [["1", expected, "2"]]


@pytest.mark.parametrize(
    ("cell", "workbook_xml"),
    [
        ("<c><f>A1</f></c>", ""),
        ("<c><f>A1</f><v/></c>", ""),
        ('<c t="str"><f t="shared" si="0"/></c>', ""),
        ("<c><f>A1</f><v>0</v></c>", UNCALCULATED),  # XlsxWriter's placeholder
    ],
)
def test_formula_without_stored_value_is_rejected(cell, workbook_xml):
    content = build_raw_xlsx([f'<row r="2"><c/>{cell}</row>'], workbook_xml=workbook_xml)
    assert FORMULA_MESSAGE in get_error_message(content)


@pytest.mark.parametrize(("extension", "formula"), [("xlsx", "=A2"), ("xls", xlwt.Formula("A2"))])
def test_formula_from_python_writer_stops_the_job(tmp_path, extension, formula):
    path = tmp_path / f"a.{extension}"
    WRITERS_BY_EXTENSION[extension](path, {"Data": [["a", "b"], [1, formula]]})
    assert f"{path} {FORMULA_MESSAGE}" in run_job(Dedup, path).get_error_line()


def test_empty_formula_result_is_a_value_in_xls():
    workbook = xlwt.Workbook()
    workbook.owner = "Ann"
    sheet = workbook.add_sheet("Data")
    sheet.write(0, 0, 1)
    sheet.write(0, 1, xlwt.Formula('""'))
    assert read_rows(save_workbook(workbook)) == [["1"]]


def test_emoji_in_xls_formula_result_is_kept():
    workbook = xlwt.Workbook()
    workbook.add_sheet("Data").write(0, 0, xlwt.Formula("1"))
    get_record = xlwt.Cell.FormulaCell.get_biff_data
    empty_result, text_result = (struct.pack("<H4xH", kind, 0xFFFF) for kind in (3, 0))
    string_record = struct.pack("<HHHB", 0x207, 7, 2, 1) + "😀".encode("utf-16-le")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(
            xlwt.Cell.FormulaCell,
            "get_biff_data",
            lambda cell: get_record(cell).replace(empty_result, text_result) + string_record,
        )
        assert read_rows(save_workbook(workbook)) == [["😀"]]


def test_emoji_across_xls_records_is_kept(tmp_path):
    rows = [[f"{index}{'😀' * 500}"] for index in range(50)]
    WRITERS_BY_EXTENSION["xls"](tmp_path / "a.xls", {"Data": rows})
    assert read_rows((tmp_path / "a.xls").read_bytes()) == rows


def test_carriage_return_is_quoted_and_kept():
    assert read_csv_bytes(build_xls_cell("a\rb\r\nc")) == b'"a\rb\r\nc"\n'
    assert read_csv_bytes(save_workbook(build_xlsx([["a_x000D_b"]]))) == b'"a\rb"\n'


@pytest.mark.parametrize("is_1904", [False, True])
@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (date(2021, 3, 13), "d-mmm", "2021-03-13"),
        (datetime(2021, 3, 13, 9, 30), "m/d/yy", "2021-03-13 09:30:00"),
        (datetime(2021, 3, 13, 9, 30), "h:mm", "2021-03-13 09:30:00"),
        (datetime(1857, 1, 9, 16, 24), "yyyy-mm-dd", "1857-01-09 16:24:00"),
        (date(1900, 2, 28), "yyyy-mm-dd", "1900-02-28"),
        (date(1904, 1, 1), "yyyy-mm-dd", "1904-01-01"),
        (time(9, 30), "h:mm AM/PM", "09:30:00"),
        (1.5, "[h]:mm", "36:00:00"),
        (-0.0625, "[mm]:ss", "-01:30:00"),
        (1.5, '[Red]0.0 "days"', "1.5"),
        (1.5, r"0.0\ \m", "1.5"),
        (1e15, "yyyy-mm-dd", "1000000000000000"),
        (True, "General", "TRUE"),
    ],
)
def test_number_format_selects_the_type(value, number_format, expected, is_1904):
    workbook = build_xlsx([[value]], epoch=CALENDAR_MAC_1904 if is_1904 else CALENDAR_WINDOWS_1900)
    workbook.active["A1"].number_format = number_format
    assert read_rows(save_workbook(workbook)) == [[expected]]
    assert read_rows(build_xls_cell(value, number_format, is_1904)) == [[expected]]


@pytest.mark.parametrize(
    ("serial", "expected"),
    [
        (0.5, "1899-12-31 12:00:00"),
        (59, "1900-02-28"),
        (60, "1900-02-29"),
        (61, "1900-03-01"),
        (44268.9791666667, "2021-03-13 23:30:00"),  # LibreOffice stores 15 digits
        (44268.999999999993, "2021-03-14"),
    ],
)
def test_serial_number_is_read_as_excel_shows_it(serial, expected):
    assert read_rows(build_xls_cell(serial, "yyyy-mm-dd")) == [[expected]]


def test_date_before_1900_from_xlsxwriter_keeps_its_day():
    workbook = build_xlsx([[-1]])  # XlsxWriter's serial number for 1899-12-30
    workbook.active["A1"].number_format = "yyyy-mm-dd"
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(save_workbook(workbook))) as source,
        zipfile.ZipFile(stream, "w") as target,
    ):
        for name in source.namelist():
            version = b'<fileVersion rupBuild="4505"/><workbookPr'
            target.writestr(name, source.read(name).replace(b"<workbookPr", version))
    assert read_rows(stream.getvalue()) == [["1899-12-30"]]


def test_times_within_one_millisecond_stay_distinct():
    times = [datetime(2021, 3, 13, 9, 30, 0, fraction) for fraction in (0, 100, 200, 123456)]
    rows = read_rows(save_workbook(build_xlsx([times])))
    assert rows == [list(map(str, times))]


def truncate_to_milliseconds(value):
    return value.replace(microsecond=value.microsecond // 1000 * 1000)


def format_expected(value):
    if isinstance(value, bool):
        return str(value).upper()
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


CELL_VALUES = st.one_of(
    st.text('ab ,"\n\té😀<&', min_size=1),
    st.booleans(),
    st.integers(-(10**15), 10**15),
    st.dates().filter(lambda day: day != date(1899, 12, 30)),  # openpyxl stores it as the 31st
    st.datetimes().map(truncate_to_milliseconds),
    st.times().map(truncate_to_milliseconds),
)


@given(
    st.lists(st.lists(CELL_VALUES, min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from([{}, {"iso_dates": True}]),
)
@example([[datetime(2174, 1, 1, 0, 0, 1)] * 3], {})
def test_values_written_by_openpyxl_round_trip(rows, options):
    expected = [list(map(format_expected, row)) for row in rows]
    assert read_rows(save_workbook(build_xlsx(rows, **options))) == expected


def test_duration_keeps_its_days_and_fraction():
    rows = [[timedelta(days=2, milliseconds=5), -timedelta(seconds=1)]]
    assert read_rows(save_workbook(build_xlsx(rows))) == [["48:00:00.005000", "-00:00:01"]]


# Sheets


def build_sheets(extension, states):
    """Return a workbook with a sheet for each of `states`, whose only cell has that state."""
    if extension == "xls":
        workbook = xlwt.Workbook()
        for state in states:
            sheet = workbook.add_sheet(state)
            sheet.visibility = {"hidden": 1, "veryHidden": 2}.get(state, 0)
            sheet.write(0, 0, None if state == "empty" else state)
    else:
        workbook = openpyxl.Workbook()
        workbook.create_chartsheet("Chart").add_chart(BarChart())
        for state in states:
            if state != "empty":
                sheet = workbook.create_sheet(state)
                sheet.sheet_state, sheet["A1"] = state, state
    return save_workbook(workbook)


@parametrize_extensions
def test_hidden_empty_and_chart_sheets_are_skipped(extension):
    content = build_sheets(extension, ["hidden", "empty", "visible", "veryHidden"])
    assert read_rows(content) == [["visible"]]
    assert read_rows(build_sheets(extension, ["empty"])) == []


@parametrize_extensions
def test_data_only_in_hidden_sheets_is_rejected(extension):
    assert get_error_message(build_sheets(extension, ["empty", "hidden", "veryHidden"])) == (
        "book has data only in hidden sheets, 'hidden', 'veryHidden': unhide the sheet to read"
    )


@parametrize_extensions
def test_merged_cell_has_its_value_in_each_row(extension):
    cells = {(0, 1): 1, (1, 1): 2, (2, 1): 1, (3, 1): 2, (4, 1): 3}
    if extension == "xls":
        workbook = xlwt.Workbook()
        sheet = workbook.add_sheet("Data")
        sheet.write_merge(0, 1, 0, 0, "a")
        sheet.write_merge(2, 3, 0, 0, "b")
        for (row, column), value in cells.items():
            sheet.write(row, column, value)
    else:
        workbook = build_xlsx([["a", 1], [None, 2], ["b", 1], [None, 2], [None, 3]])
        workbook.active.merge_cells("A3:A4")
        workbook.active.merge_cells("A1:A2")
    assert read_csv_bytes(save_workbook(workbook)) == b"a,1\na,2\nb,1\nb,2\n,3\n"


def test_rows_have_the_width_of_the_data():
    workbook = build_xlsx([[], [None, None, "a"], [], [None, "b", None, "c"]])
    workbook.active["H9"].number_format = "0.0"
    assert read_csv_bytes(save_workbook(workbook)) == b",a,\nb,,c\n"


# Headers


@pytest.mark.parametrize("has_title", [False, True])
@pytest.mark.parametrize("column_count", [1, 2])
@pytest.mark.parametrize("level_count", [1, 2, 3])
def test_pandas_index_does_not_hide_the_header(tmp_path, level_count, column_count, has_title):
    header = [""] * level_count + ["a", "b"][:column_count]
    # The first row of data has the key's name, and a note makes the sheet wider than the table.
    rows = [
        [f"k{index}"] * level_count + [value] * column_count for index, value in enumerate("axa")
    ]
    rows = [[*row, ""] for row in [header, *rows]]
    rows[-1][-1] = "note"
    table = [["Report"]] * has_title + rows
    write_xlsx(tmp_path / "a.xlsx", {"Data": table})
    (tmp_path / "a.csv").write_text(format_csv(table))
    for args in (["--key=a", tmp_path / "a.csv"], ["--key=a", tmp_path / "a.xlsx"]):
        assert get_job_output(Dedup, *args).decode() == format_csv(rows[:3])
    assert get_job_output(Dedup, tmp_path / "a.xlsx").decode() == format_csv(rows)


@pytest.mark.parametrize("level_count", [1, 3])
def test_pandas_index_does_not_hide_a_catalog_header(level_count):
    rows = [
        [""] * level_count + ["time"],
        *([day] * level_count + [f"2021-03-1{day}"] for day in (3, 4)),
    ]
    result = run_job(Earthquakes, stdin=format_csv(rows).encode())
    assert result.stdout == b"2021-03-13\t1\n2021-03-14\t1\n"
    assert "left out" not in result.stderr


@pytest.mark.parametrize("title", [["Report"], [None, "Report"], [None, None, None, "Report"]])
@pytest.mark.parametrize("values", [["x", "y", "z"], ["", "", ""]])
def test_title_in_any_column_is_not_the_header(tmp_path, title, values):
    rows = [["id", "a", "b", "c"], *([index, *values] for index in range(3))]
    write_xlsx(tmp_path / "a.xlsx", {"Data": [title, *rows]})
    for args in ([], ["--key=id"]):
        assert get_job_output(Dedup, *args, tmp_path / "a.xlsx").decode() == format_csv(rows)


# Files that cannot be read


def test_password_protected_workbook_is_not_called_damaged():
    content = build_xls_cell("a")
    # The record after BOF becomes FILEPASS, or the stream gets the name of an encrypted .xlsx.
    encrypted_xls = content.replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x00\x00")
    names = (name.encode("utf-16-le").ljust(64, b"\0") for name in ("Workbook", "EncryptedPackage"))
    for encrypted in (encrypted_xls, content.replace(*names)):
        assert get_error_message(encrypted) == (
            "book is password-protected: save it with no password"
        )


def test_other_format_is_not_called_damaged():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as spreadsheet:
        spreadsheet.writestr("content.xml", "<office/>")
    document = build_xls_cell("a").replace(
        *(n.encode("utf-16-le") for n in ("Workbook", "Document"))
    )
    for content in (b"a\tb\n", b"<html><table>", archive.getvalue(), document):
        assert "book is not in the .xlsx or .xls format" in get_error_message(content)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        build_raw_xlsx([])[:-30],
        build_raw_xlsx(["<row><c></row>"]),
        build_raw_xlsx(['<row><c t="s"><v>0</v></c></row>']),
        build_raw_xlsx(['<row><c t="s"><v>-1</v></c></row>'], ["<si><t>a</t></si>"]),
        build_raw_xlsx(['<row><c r="ZZZZZZZ1"><v>1</v></c></row>']),
        build_xls_cell("a")[:1500],
    ],
    ids=["empty", "truncated", "xml", "string_index", "negative_index", "column", "xls"],
)
def test_damaged_workbook_is_rejected(content, capsys):
    assert get_error_message(content).startswith("book is truncated or damaged: ")
    assert capsys.readouterr() == ("", "")


# Limits


@pytest.mark.parametrize(("reference", "width"), [("Z1048576", 26), ("XFD1048576", 16384)])
def test_stray_cell_takes_little_memory(tmp_path, reference, width):
    workbook = build_xlsx([["id", "name"], [1, "a"], [1, "a"]])
    workbook.active[reference] = "x"
    workbook.save(tmp_path / "a.xlsx")
    command = build_command("dedup", "-q", "--keep-order", tmp_path / "a.xlsx")
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command], capture_output=True, text=True
    )
    padding = "," * (width - 2)
    assert process.stdout == f"id,name{padding}\n1,a{padding}\n,{padding}x\n"
    assert int(process.stderr) >> 10 < 100


def test_stray_cell_beside_many_rows_is_named():
    rows = ["<row><c><v>1</v></c></row>" * 7000, '<row r="9999"><c r="XFD9999"><v>1</v></c></row>']
    assert get_error_message(build_raw_xlsx(rows)) == (
        "book spans more than 100,000,000 cells, the limit for a workbook: delete any stray cell, "
        "such as XFD9999, or save it as CSV"
    )


def test_oversized_row_is_rejected():
    string = f"<t>{'x' * 32_000}</t>"
    inline = ["<row>", *[f'<c t="inlineStr"><is>{string}</is></c>'] * 300, "</row>"]
    shared = ["<row>", '<c t="s"><v>0</v></c>' * 16_000, "</row>"]
    for content in (build_raw_xlsx(inline), build_raw_xlsx(shared, [f"<si>{string}</si>"])):
        assert "book has a row of more than 8 MiB" in get_error_message(content)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (excel, "_MAX_TEXT_LENGTH", "1 MiB of text"),
        (xlsx, "_MAX_XML_BYTES", "1 MiB of XML in xl/sharedstrings.xml"),
        (xlsx, "_MAX_SHARED_STRING_BYTES", "1 MiB of distinct text"),
    ],
)
def test_highly_compressed_workbook_is_rejected_at_a_limit(monkeypatch, module, limit, message):
    rows = [f'<row><c t="s"><v>{index}</v></c></row>' for index in range(50)]
    content = build_raw_xlsx(rows, [f"<si><t>{'x' * 30_000}</t></si>"] * 50)
    assert len(read_rows(content)) == 50
    monkeypatch.setattr(module, limit, 1 << 20)
    assert get_error_message(content) == (
        f"book has more than {message}, the limit for a workbook: save it as CSV"
    )


def test_workbook_over_32_mib_is_rejected():
    assert "book has more than 32 MiB, the limit" in get_error_message(bytes((32 << 20) + 1))
