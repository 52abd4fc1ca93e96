"""Input validation that needs every map task's metadata, and so ends in the first reducer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from streamjobs.errors import JobError, MissingColumnError, quote_excerpt
from streamjobs.io.delimiters import detect_delimiter
from streamjobs.io.key_types import TEXT
from streamjobs.io.rows import RowReader
from streamjobs.io.splits import SplitReader
from streamjobs.mapreduce.counters import TaskContext

# Categories of task metadata
_JSON_PATH, _DELIMITER, _UNDETECTED = "JSON path", "delimiter", "undetected delimiter"
_VERSION_COLUMN, _KEY_TYPE = "version column", "key type"
# What a file with no detected delimiter contains: a match of the first or the second pattern
_POSSIBLE, _CONFLICTING = "possible", "conflicting"
_POSSIBLE_DELIMITERS = " ,;|:~^" + "".join(map(chr, [*range(0x09), *range(0x0E, 0x20)]))
_DELIMITERS_AND_QUOTE = '\t,;|"'
_POSSIBLE_DELIMITER = re.compile(rf"\S[{_POSSIBLE_DELIMITERS}]+\S")
_DELIMITER_OR_QUOTE = re.compile(f"[{_DELIMITERS_AND_QUOTE}]")


class JsonPathValidator:
    """Fails a job whose options name a JSON path that no row has."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context

    def add_rows(
        self,
        has_paths: Mapping[str, bool],
        lines: list[str],
        record_index: int,
        input_name: str = "the input",
    ) -> None:
        """Record, for each path, whether any of `lines` has it. They start at `record_index`."""
        if not lines:
            return
        for path, is_present in has_paths.items():
            # The least value is kept, so a path is absent only if every task finds it absent.
            example = not is_present, record_index, quote_excerpt(lines[0], 200)
            self._context.put_metadata((_JSON_PATH, input_name, path), example)

    def validate_paths(self) -> None:
        paths = sorted(self._context.get_metadata(_JSON_PATH).items())
        for (input_name, path), (is_absent, _, line) in paths:
            if is_absent:
                raise JobError(
                    f"no row of {input_name} has the JSON path {path!r}: the first row is {line}"
                )


class VersionColumnValidator:
    """Fails a job whose version column is in no file. A table may have gained it later."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context

    @contextmanager
    def find_column(self, split: SplitReader, is_side_input: bool) -> Iterator[None]:
        """Record whether the block finds the column in `split`, or raises MissingColumnError."""
        message = ""
        try:
            yield
        except MissingColumnError as error:
            message = str(error)
        if split.is_parquet or split.read_prefix().strip():  # an empty file shows nothing
            result = bool(message), split.file_index, message  # the least value is kept
            self._context.put_metadata((_VERSION_COLUMN, is_side_input), result)

    def validate_column(self) -> None:
        for _, (is_absent, _, message) in sorted(
            self._context.get_metadata(_VERSION_COLUMN).items()
        ):
            if is_absent:
                raise JobError(message)


class KeyTypeValidator:
    """Compares the types that Parquet files, and files of text, give to each key field."""

    def __init__(self, context: TaskContext, fields: Sequence[str]) -> None:
        self._context, self._fields = context, fields

    def add_file(self, split: SplitReader, key_types: Iterable[str | None]) -> None:
        """Record the type of each key field: TEXT unless it is Parquet, and None for a string."""
        for field_index, key_type in zip(range(len(self._fields)), key_types):
            if key_type:
                key = _KEY_TYPE, field_index, key_type
                self._context.put_metadata(key, (split.file_index, split.name))

    def validate_types(self) -> dict[int, str]:
        """Return the type as which text must be read, by field index. Raise JobError if unclear."""
        observed, types = self._context.get_metadata(_KEY_TYPE), {}
        for field_index, field in enumerate(self._fields):
            files = sorted(
                (*file, key_type)
                for (index, key_type), file in observed.items()
                if index == field_index and key_type != TEXT
            )
            if len(files) > 1:
                first, second = (f"{key_type} in {name}" for _, name, key_type in files[:2])
                raise JobError(f"the column {field!r} is {first}, but {second}: give it one type")
            if files and (field_index, TEXT) in observed:
                types[field_index] = files[0][-1]
        return types


class DelimiterValidator:
    """Detects the delimiter where fields are given by number, and checks that all files agree."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context

    def resolve_reader(
        self, reader: RowReader, split: SplitReader, fields: Sequence[str], is_side_input: bool
    ) -> RowReader:
        """Return `reader` if it has found a header, and otherwise one for the detected delimiter.

        Side input may be a list of keys, so it needs no delimiter.
        """
        if reader.header:
            is_unsplit = len(reader.header) == 1 and all(field.isdecimal() for field in fields)
            if is_unsplit and not is_side_input and _POSSIBLE_DELIMITER.search(reader.header[0]):
                raise _build_no_delimiter_error(split.name, quote_excerpt(reader.header[0]))
            return reader
        if delimiter := detect_delimiter(split.read_prefix(), split.name):
            self._context.put_metadata(
                (_DELIMITER, delimiter), (split.file_index, split.name, is_side_input)
            )
            return RowReader(split.name, delimiter)
        return _SingleColumnReader(split, self._context, is_side_input)

    def validate_delimiters(self) -> None:
        """Raise JobError if the main input seems to have an unknown delimiter, or files differ."""
        detected = self._context.get_metadata(_DELIMITER)
        undetected = self._context.get_metadata(_UNDETECTED)
        has_main_delimiter = any(not is_side_input for _, _, is_side_input in detected.values())
        if (_POSSIBLE,) in undetected and not has_main_delimiter:
            _, file_name, quoted_row = undetected[_POSSIBLE,]
            raise _build_no_delimiter_error(file_name, quoted_row)
        files = sorted(
            (file_index, file_name, repr(delimiter))
            for (delimiter,), (file_index, file_name, _) in detected.items()
        )
        if (_CONFLICTING,) in undetected and set(detected) - {("\t",)}:
            file_index, file_name = undetected[_CONFLICTING,]
            files.append((file_index, file_name, "none in its first rows"))
        if len(files) > 1:
            first, second = (
                f"{file_name} has {delimiter}" for _, file_name, delimiter in files[:2]
            )
            raise JobError(
                f"the delimiters differ: {first}, but {second}: "
                "pass --delimiter, or save the files with one delimiter"
            )


class _SingleColumnReader(RowReader):
    """Reads a file whose first rows have no delimiter, and records any later evidence of one."""

    def __init__(self, split: SplitReader, context: TaskContext, is_side_input: bool) -> None:
        super().__init__(split.name, "\t")
        self._split, self._context, self._is_side_input = split, context, is_side_input
        self._needs_example = not is_side_input

    def must_read_block(self, block: bytes) -> bool:
        characters = _POSSIBLE_DELIMITERS if self._needs_example else ""
        return any(byte in block for byte in (characters + _DELIMITERS_AND_QUOTE).encode())

    def read_records(self, blocks: Iterable[str], is_last_split: bool) -> Iterator[list[str]]:
        split, put_metadata = self._split, self._context.put_metadata
        for rows in super().read_records(blocks, is_last_split):
            text = "\n".join(rows)
            if "\t" in text:
                put_metadata(
                    (_DELIMITER, "\t"), (split.file_index, split.name, self._is_side_input)
                )
            elif _DELIMITER_OR_QUOTE.search(text):  # another delimiter would give other fields
                put_metadata((_UNDETECTED, _CONFLICTING), (split.file_index, split.name))
            if self._needs_example and (
                row := next(filter(_POSSIBLE_DELIMITER.search, rows), None)
            ):
                example = split.first_record_index, split.name, quote_excerpt(row)
                put_metadata((_UNDETECTED, _POSSIBLE), example)
                self._needs_example = False
            yield rows


def _build_no_delimiter_error(file_name: str, quoted_row: str) -> JobError:
    return JobError(
        f"cannot find the delimiter of {file_name}, which has the row {quoted_row}: "
        "pass --delimiter"
    )
