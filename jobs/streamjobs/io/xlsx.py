"""Streams the sheets of an Office Open XML workbook, with only the standard library.

python-calamine allocates a sheet's whole bounding rectangle and cannot tell a formula with no value
from a blank cell. openpyxl is several times slower, and has no bound on its shared strings.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from array import array
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from streamjobs.io import sheets
from streamjobs.io.sheets import DateSystem, IndexedRow, MergedRange, NumberFormatter, Sheet
from streamjobs.io.xml_stream import ElementSizeError, iter_children

_MAX_XML_BYTES = 1 << 30  # of a sheet or the shared strings
_MAX_METADATA_BYTES = 64 << 20
_MAX_SHARED_STRING_BYTES = 160 << 20
_MAX_MERGED_RANGES = 500_000
_COLUMN_COUNT = 16_384
_ENCRYPTED_FLAG = 1
_XLSXWRITER_BUILD = "4505"
_TRUE_VALUES = ("1", "true")
_DIGITS = "0123456789"

# A UTF-16 code unit, or a surrogate pair. A lone surrogate is no character, and stays as it is.
_ESCAPE = re.compile(
    r"_x(?:((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})|"
    r"([Dd][89ABab][0-9A-Fa-f]{2})__x([Dd][C-Fc-f][0-9A-Fa-f]{2}))_"
)
# An integer, which keeps all of its digits, or a decimal that a float would not make shorter.
_CANONICAL_NUMBER = re.compile(r"-?[1-9]\d*|-?[1-9]\d{0,6}\.\d{0,7}[1-9]")
_ISO_TIME = re.compile(r"(?:(\d{4}-\d\d-\d\d)T)?(\d\d:\d\d:\d\d)(?:\.(\d*?)0*)?(Z|[-+][\d:]+)?")


class XlsxReader:
    """Holds the shared strings, and one batch of rows at a time."""

    def __init__(self, content: bytes, file_name: str) -> None:
        self._file_name = file_name
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._members = {
            member.filename.replace("\\", "/").lower(): member
            for member in self._archive.infolist()
        }
        path = dict(self._read_relationships("").values()).get("officeDocument", "xl/workbook.xml")
        if not path.endswith(".xml") or path not in self._members or path.startswith("word/"):
            raise sheets.build_format_error(file_name)
        self._relationships = self._read_relationships(path)
        paths_by_type = dict(self._relationships.values())
        self._sheet_attributes: list[dict[str, str]] = []
        settings = {}
        for parent, children in self._iter_children(path, 1, _MAX_METADATA_BYTES):
            name = _get_local_name(parent.tag)
            if name == "sheets":
                self._sheet_attributes += [child.attrib for child in children]
            elif name in ("fileVersion", "workbookPr", "calcPr"):
                settings.update(parent.attrib)
        # A writer that cannot calculate sets this, and may store 0 as each formula's value.
        self._is_uncalculated = settings.get("fullCalcOnLoad") in _TRUE_VALUES
        is_from_xlsxwriter = self._is_uncalculated and settings.get("rupBuild") == _XLSXWRITER_BUILD
        date_system = DateSystem(settings.get("date1904") in _TRUE_VALUES, int(is_from_xlsxwriter))
        self._date_formatters = self._read_date_formatters(paths_by_type.get("styles"), date_system)
        # As str objects, millions of short strings would take five times the memory.
        self._string_bytes, self._string_offsets = bytearray(), array("I", [0])
        self._read_shared_strings(paths_by_type.get("sharedStrings"))

    def close(self) -> None:
        self._archive.close()

    def list_sheets(self) -> list[Sheet]:
        worksheets = []
        for attributes in self._sheet_attributes:
            relationship_id = next((v for k, v in attributes.items() if k.endswith("}id")), "")
            if not relationship_id:  # a VBA module
                continue
            part_type, path = self._relationships[relationship_id]
            if part_type == "worksheet":  # not a chart, dialog or macro sheet
                is_hidden = attributes.get("state", "visible") != "visible"
                read_rows = partial(self._read_rows, path)
                worksheets.append(Sheet(_unescape(attributes["name"]), is_hidden, read_rows))
        return worksheets

    def _iter_children(
        self, path: str, depth: int, max_bytes: int
    ) -> Iterator[tuple[Element, list[Element]]]:
        """Stream the part at `path`, which may have `max_bytes`. See `iter_children`."""
        member = self._members[path]
        is_supported = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & _ENCRYPTED_FLAG or not is_supported:
            raise sheets.build_format_error(self._file_name)
        if member.file_size > max_bytes:  # zipfile reads no more than file_size
            excess = f"more than {max_bytes >> 20} MiB of XML in {path}"
            raise sheets.build_limit_error(self._file_name, excess)
        with self._archive.open(member) as stream:
            try:
                yield from iter_children(stream, depth, sheets.MAX_ROW_BYTES)
            except ElementSizeError:
                raise sheets.build_row_size_error(self._file_name) from None

    def _read_relationships(self, path: str) -> dict[str, tuple[str, str]]:
        """Return by ID the type and the path of each part that the part at `path` refers to."""
        directory, name = posixpath.split(path)
        relationships_path = posixpath.join(directory, "_rels", f"{name}.rels")
        if not path and relationships_path not in self._members:
            return {}
        relationships = {}
        for _, children in self._iter_children(relationships_path, 0, _MAX_METADATA_BYTES):
            for child in children:
                target = unquote(child.attrib["Target"]).replace("\\", "/").lower()
                relationships[child.attrib["Id"]] = (
                    posixpath.basename(child.attrib["Type"]),
                    posixpath.normpath(posixpath.join(directory, target)).lstrip("/"),
                )
        return relationships

    def _read_date_formatters(
        self, path: str | None, date_system: DateSystem
    ) -> dict[str | None, NumberFormatter]:
        """Return the formatters of the date, time and duration styles, by a cell's ``s``."""
        if path is None or path not in self._members:
            return {}
        format_codes, format_ids = {}, []
        for parent, children in self._iter_children(path, 1, _MAX_METADATA_BYTES):
            name = _get_local_name(parent.tag)
            for child in children:
                if name == "numFmts":
                    format_codes[int(child.attrib["numFmtId"])] = child.get("formatCode")
                elif name == "cellXfs":
                    format_ids.append(int(child.get("numFmtId", 0)))
        formatters = {
            format_id: sheets.create_number_formatter(
                format_id, format_codes.get(format_id), date_system
            )
            for format_id in set(format_ids)
        }
        return {
            str(index): formatters[format_id]
            for index, format_id in enumerate(format_ids)
            if formatters[format_id] is not sheets.format_number
        }

    def _read_shared_strings(self, path: str | None) -> None:
        if path is None or path not in self._members:
            return
        data, offsets = self._string_bytes, self._string_offsets
        for root, items in self._iter_children(path, 0, _MAX_XML_BYTES):
            namespace = root.tag.removesuffix("sst")
            for item in items:
                data += _read_text(item, namespace).encode()
                offsets.append(len(data))
            if len(data) + offsets.itemsize * len(offsets) > _MAX_SHARED_STRING_BYTES:
                excess = f"more than {_MAX_SHARED_STRING_BYTES >> 20} MiB of distinct text"
                raise sheets.build_limit_error(self._file_name, excess)

    def _read_rows(self, path: str, merged_ranges: list[MergedRange]) -> Iterator[IndexedRow]:
        row_index = -1
        for parent, children in self._iter_children(path, 1, _MAX_XML_BYTES):
            name = _get_local_name(parent.tag)
            if name == "sheetData":
                namespace = parent.tag.removesuffix(name)
                for row in children:
                    row_index = int(row.get("r", row_index + 2)) - 1
                    yield row_index, self._read_cells(row, row_index, namespace)
            elif name == "mergeCells":
                ranges = (_parse_range(child.attrib["ref"]) for child in children)
                merged_ranges += [span for span in ranges if span.last_row > span.first_row]
                if len(merged_ranges) > _MAX_MERGED_RANGES:
                    excess = f"more than {_MAX_MERGED_RANGES:,} merged ranges"
                    raise sheets.build_limit_error(self._file_name, excess)

    def _read_cells(self, row: Element, row_index: int, namespace: str) -> list[str]:
        """Return the text of the cells of `row`. This loop takes most of a workbook's time."""
        value_tag, formula_tag = namespace + "v", namespace + "f"
        data, offsets, formatters = self._string_bytes, self._string_offsets, self._date_formatters
        fields: list[str] = []
        column, shared_bytes = -1, 0
        for cell in row:
            reference = cell.get("r")
            column = _COLUMN_INDEXES[reference.rstrip(_DIGITS)] if reference else column + 1
            text = cell.findtext(value_tag)
            cell_type = cell.get("t", "n")
            if (not text or text == "0") and cell.find(formula_tag) is not None:
                is_stored = not self._is_uncalculated if text else cell_type == "str" and text == ""
                if not is_stored and cell.find(namespace + "is") is None:
                    raise sheets.build_formula_error(self._file_name, row_index, column)
            if not text:
                inline_string = cell.find(namespace + "is")
                if inline_string is None:
                    continue
                text = _read_text(inline_string, namespace)
            elif cell_type == "n":
                if formatter := formatters.get(cell.get("s", "0")):
                    text = formatter(float(text))
                elif not _CANONICAL_NUMBER.fullmatch(text):
                    text = _normalize_number(text)
            elif cell_type == "s":
                index = int(text)
                if index < 0:
                    raise ValueError(f"invalid shared string index {index}")
                start, stop = offsets[index], offsets[index + 1]
                text = data[start:stop].decode()
                shared_bytes += stop - start
                if shared_bytes > sheets.MAX_ROW_BYTES:
                    raise sheets.build_row_size_error(self._file_name)
            elif cell_type == "b":
                text = "TRUE" if text in _TRUE_VALUES else "FALSE"
            elif cell_type == "d":
                text = _normalize_iso_time(text)
            else:  # an error, or a formula's text
                text = _unescape(text)
            if column == len(fields):
                fields.append(text)
            else:
                fields += [""] * (column + 1 - len(fields))
                fields[column] = text
        return fields


class _ColumnIndexes(dict[str, int]):
    """Maps a column's letters to its index, on first use."""

    def __missing__(self, letters: str) -> int:
        index = -1
        for letter in letters.upper():
            index = 26 * (index + 1) + ord(letter) - ord("A")
        if not (letters.isalpha() and index < _COLUMN_COUNT):
            raise ValueError(f"invalid column {letters!r}")
        self[letters] = index
        return index


_COLUMN_INDEXES = _ColumnIndexes()


def _get_local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def _parse_range(reference: str) -> MergedRange:
    """Parse a `reference` such as ``B2:C9``."""
    numbers = re.findall(r"\d+", reference)
    column = _COLUMN_INDEXES[reference.partition(":")[0].rstrip(_DIGITS)]
    return MergedRange(int(numbers[0]) - 1, int(numbers[-1]) - 1, column)


def _read_text(string: Element, namespace: str) -> str:
    """Return the text of a shared or inline `string`, without its phonetic guides."""
    text_tag = namespace + "t"
    text = string.findtext(text_tag, "")
    for run in string.findall(namespace + "r"):
        text += run.findtext(text_tag, "")
    return _unescape(text)


def _unescape(text: str) -> str:
    r"""Decode the escapes in which a workbook stores the characters that XML cannot hold.

    >>> _unescape("a_x000D_b _x005F_x000D_ _xD83D__xDE00_ _xD83D_")
    'a\rb _x000D_ 😀 _xD83D_'
    """
    if "_x" not in text:
        return text
    return _ESCAPE.sub(
        lambda match: bytes.fromhex("".join(match.groups(""))).decode("utf-16-be"), text
    )


def _normalize_number(text: str) -> str:
    try:
        return sheets.format_number(float(text))
    except ValueError:  # some writers omit the type of a text cell
        return text


def _normalize_iso_time(text: str) -> str:
    """Return the ISO 8601 `text` in the form that a serial number's time has.

    >>> [_normalize_iso_time(text) for text in ("1857-01-09T00:00:00", "2021-03-13T09:30:00.250")]
    ['1857-01-09', '2021-03-13 09:30:00.250000']
    """
    if not (match := _ISO_TIME.fullmatch(text)):
        return text
    day, clock, fraction, zone = match.groups("")
    clock += (f".{fraction:0<6}" if fraction else "") + zone
    return day if day and clock == "00:00:00" else f"{day} {clock}".lstrip()
