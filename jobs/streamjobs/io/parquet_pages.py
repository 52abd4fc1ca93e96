"""Finds the pages of a Parquet column chunk, and decodes their levels and value lengths."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from streamjobs.io.parquet_footer import (
    BYTE_ARRAY,
    FIXED_LEN_BYTE_ARRAY,
    INT32,
    REQUIRED,
    Chunk,
    Leaf,
    RefusedFileError,
    RowGroup,
    Source,
    UnsupportedFeatureError,
    encode_footer,
)
from streamjobs.io.thrift import Struct, decode_struct, encode_struct

MAX_PAGE_MEMORY_BYTES = 208 << 20  # DuckDB writes pages of 100 MiB, which may not compress

PLAIN, PLAIN_DICTIONARY, RLE, DELTA_BINARY_PACKED = 0, 2, 3, 5
DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY, RLE_DICTIONARY, BYTE_STREAM_SPLIT = 6, 7, 8, 9
DATA_PAGE, DICTIONARY_PAGE, DATA_PAGE_V2 = 0, 2, 3
_DETAIL_FIELD_IDS = {DATA_PAGE: 5, DICTIONARY_PAGE: 7, DATA_PAGE_V2: 8}  # in PageHeader
_UNCOMPRESSED, _LZO, _HADOOP_LZ4 = 0, 3, 5
_CODEC_NAMES = {1: "snappy", 2: "gzip", 4: "brotli", 5: "lz4_raw", 6: "zstd", 7: "lz4_raw"}
_HEADER_READ_SIZES = (1 << 10, 1 << 16, 1 << 24)  # a header's statistics can be long

Integers = NDArray[Any]
IntegerReader = Callable[[int], Integers]  # returns the next so many integers


class Page(NamedTuple):
    page_type: int
    encoding: int
    value_count: int  # with nulls and empty lists
    offset: int  # after the header
    compressed_size: int
    size: int
    crc: int | None
    detail: Struct  # the DataPageHeader, DictionaryPageHeader or DataPageHeaderV2

    @property
    def has_indexes(self) -> bool:
        is_data_page = self.page_type != DICTIONARY_PAGE
        return is_data_page and self.encoding in (PLAIN_DICTIONARY, RLE_DICTIONARY)


class PageData(NamedTuple):
    """The sections of a page, decompressed but still encoded."""

    repetition_levels: memoryview
    definition_levels: memoryview
    values: memoryview


def check_page_memory(byte_count: float, leaf: Leaf) -> None:
    if byte_count > MAX_PAGE_MEMORY_BYTES:
        raise RefusedFileError(
            f"needs more than {MAX_PAGE_MEMORY_BYTES >> 20} MiB of memory for a page of column "
            f"{leaf.path!r}: rewrite it with smaller pages or row groups"
        )


def find_pages(source: Source, leaf: Leaf, chunk: Chunk) -> Iterator[Page]:
    """Yield the dictionary page and the data pages of `chunk`, reading only their headers."""
    codec_name = _CODEC_NAMES.get(chunk.codec)
    if chunk.codec != _UNCOMPRESSED and not (codec_name and pa.Codec.is_available(codec_name)):
        name = "LZO" if chunk.codec == _LZO else codec_name or chunk.codec
        raise UnsupportedFeatureError(f"the compression codec {name}")
    offset, remaining_count = chunk.offset, chunk.value_count
    while remaining_count > 0:
        header, offset = _read_page_header(source, offset)
        page_type, size, compressed_size = header[1], header[2], header[3]
        if size < 0 or not 0 <= compressed_size <= source.size - offset:
            raise ValueError(f"a page of column {leaf.path!r} has an invalid size")
        check_page_memory(size + compressed_size, leaf)
        if page_type in _DETAIL_FIELD_IDS:
            detail = header[_DETAIL_FIELD_IDS[page_type]]
            count, encoding = detail[1], detail[4 if page_type == DATA_PAGE_V2 else 2]
            if encoding > BYTE_STREAM_SPLIT:
                raise UnsupportedFeatureError(f"encoding {encoding} in column {leaf.path!r}")
            if page_type != DICTIONARY_PAGE:
                remaining_count -= count
            if count < 0 or remaining_count < 0 or (page_type == DICTIONARY_PAGE and count > size):
                raise ValueError(f"a page of column {leaf.path!r} has an invalid value count")
            crc = header.get(4)
            yield Page(page_type, encoding, count, offset, compressed_size, size, crc, detail)
        offset += compressed_size


def _read_page_header(source: Source, offset: int) -> tuple[Struct, int]:
    for read_size in _HEADER_READ_SIZES:
        data = source.read_range(offset, min(read_size, source.size - offset))
        try:
            header, length = decode_struct(data)
        except IndexError:
            continue
        return header, offset + length
    raise ValueError(f"invalid page header at byte {offset}")


def write_decompressed(source: Source, leaf: Leaf, chunk: Chunk, file: IO[bytes]) -> Chunk:
    """Append the pages of `chunk` to `file` without compression, and return the new chunk."""
    start = file.tell()
    for page in find_pages(source, leaf, chunk):
        detail = {key: value for key, value in page.detail.items() if isinstance(value, int)}
        sizes = {2: page.size, 3: page.size}
        file.write(
            encode_struct({1: page.page_type, **sizes, _DETAIL_FIELD_IDS[page.page_type]: detail})
        )
        file.writelines(_decompress_page(source, leaf, chunk, page))
    return Chunk(_UNCOMPRESSED, chunk.value_count, start, file.tell() - start)


def _decompress_page(
    source: Source, leaf: Leaf, chunk: Chunk, page: Page
) -> tuple[memoryview, memoryview]:
    """Return the levels of a version 2 page, which are never compressed, and the rest."""
    data = memoryview(source.read_range(page.offset, page.compressed_size))
    if page.crc is not None and zlib.crc32(data) != page.crc & 0xFFFFFFFF:
        raise ValueError(f"CRC checksum verification failed in column {leaf.path!r}")
    levels_size, codec = 0, chunk.codec
    if page.page_type == DATA_PAGE_V2:
        levels_size = page.detail[5] + page.detail[6]
        codec = codec if page.detail.get(7, True) else _UNCOMPRESSED
    levels = memoryview(bytes(data[:levels_size]))
    return levels, _decompress(data[levels_size:], codec, page.size - levels_size)


def read_page(source: Source, leaf: Leaf, chunk: Chunk, page: Page) -> PageData:
    v2_levels, data = _decompress_page(source, leaf, chunk, page)
    if page.page_type == DATA_PAGE_V2:
        return PageData(v2_levels[: page.detail[6]], v2_levels[page.detail[6] :], data)
    levels = []
    for max_level, field_id in (leaf.max_repetition_level, 4), (leaf.max_definition_level, 3):
        length = 0
        if page.page_type == DATA_PAGE and max_level:
            if page.detail[field_id] != RLE:
                raise UnsupportedFeatureError(f"BIT_PACKED levels in column {leaf.path!r}")
            length, data = int.from_bytes(data[:4], "little"), data[4:]
        levels.append(data[:length])
        data = data[length:]
    return PageData(levels[0], levels[1], data)


def _decompress(data: memoryview, codec: int, size: int) -> memoryview:
    if codec == _UNCOMPRESSED or not size:
        return data[:size]
    if codec == _HADOOP_LZ4:  # only PyArrow's Parquet reader has this codec
        header = _encode_page_header(DATA_PAGE, PLAIN, 1, len(data), size)
        read = _open_column([header, data], FIXED_LEN_BYTE_ARRAY, 1, codec, size)
        return memoryview(read(1).buffers()[1]).cast("B")[:size]
    return memoryview(pa.decompress(data, size, _CODEC_NAMES[codec])).cast("B")


def open_levels(data: memoryview, max_level: int, count: int) -> IntegerReader:
    """Return a reader of the `count` repetition or definition levels in `data`."""
    if not max_level:
        return lambda length: np.zeros(length, np.int32)
    indexes = memoryview(bytes([max_level.bit_length()]) + data)
    return open_indexes(indexes, np.arange(max_level + 1), count)


def open_indexes(data: memoryview, dictionary: Integers, count: int) -> IntegerReader:
    """Return a reader of the entries of `dictionary` at the indexes, at most `count`, in `data`."""
    entries = dictionary.astype("<i4").tobytes()
    pages = [_encode_page_header(DICTIONARY_PAGE, PLAIN, len(dictionary), len(entries)), entries]
    return _open_integers(pages, data, RLE_DICTIONARY, count)


def open_lengths(data: memoryview, encoding: int, count: int) -> IntegerReader:
    """Return a reader of the lengths of the byte arrays, at most `count`, in `data`.

    For DELTA_BYTE_ARRAY these are the lengths of the prefixes, which the page does not store.
    """
    if encoding in (DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY):
        lengths_and_more = data[: 5 * count + (1 << 16)]
        return _open_integers([], lengths_and_more, DELTA_BINARY_PACKED, count)
    if count > 1000 and len(data) < 8 << 20:  # faster than Python, but it copies `data` twice
        header = _encode_page_header(DATA_PAGE, PLAIN, count, len(data))
        read = _open_column([header, data], BYTE_ARRAY, count)
        return lambda length: np.diff(_view_int32(read(length), length + 1))
    lengths = _iterate_plain_lengths(data)
    return lambda length: np.fromiter(lengths, np.int64, length)


def _iterate_plain_lengths(data: memoryview) -> Iterator[int]:
    offset = 0
    unpack: Callable[[memoryview, int], tuple[int, ...]] = struct.Struct("<I").unpack_from
    while True:
        length = unpack(data, offset)[0]
        offset += 4 + length
        if offset > len(data):
            raise ValueError("a value is longer than its page")
        yield length


def _open_integers(pages: list[Any], data: memoryview, encoding: int, count: int) -> IntegerReader:
    header = _encode_page_header(DATA_PAGE, encoding, count, len(data))
    read = _open_column([*pages, header, data], INT32, count)
    return lambda length: _view_int32(read(length), length)


def _view_int32(array: pa.Array, count: int) -> Integers:
    return np.frombuffer(array.buffers()[1], np.int32, count)


def _open_column(
    parts: list[Any], physical_type: int, count: int, codec: int = 0, type_length: int | None = None
) -> Callable[[int], pa.Array]:
    """Return a function that decodes the next values from the pages in the byte strings `parts`.

    PyArrow exposes its decoders only as a reader of files, so this builds a file of one column.
    """
    elements = [{4: b"", 5: 1}, {1: physical_type, 2: type_length, 3: REQUIRED, 4: b""}]
    row_group = RowGroup(count, {0: Chunk(codec, count, 0, sum(map(len, parts)))})
    footer = encode_footer(elements, [physical_type], row_group, b"")
    reader = pq.ParquetReader()
    reader.open(pa.BufferReader(b"".join([*parts, footer])), pre_buffer=False)
    read_rows = open_rows(reader, [0])
    return lambda length: read_rows(length).field(0)


def open_rows(reader: pq.ParquetReader, leaf_indexes: list[int]) -> Callable[[int], pa.StructArray]:
    """Return a function that reads the next so many rows of the first row group of `reader`."""
    batches = None

    def read_rows(row_count: int) -> pa.StructArray:
        nonlocal batches
        reader.set_batch_size(row_count)
        batches = batches or reader.iter_batches(row_count, [0], leaf_indexes, use_threads=False)
        batch = next(batches, None)
        if batch is None or len(batch) != row_count:
            raise ValueError("a column has fewer values than its metadata states")
        return batch.to_struct_array()

    return read_rows


def _encode_page_header(
    page_type: int, encoding: int, count: int, compressed_size: int, size: int | None = None
) -> bytes:
    detail = {1: count, 2: encoding, **({3: RLE, 4: RLE} if page_type == DATA_PAGE else {})}
    sizes = {2: size or compressed_size, 3: compressed_size}
    return encode_struct({1: page_type, **sizes, _DETAIL_FIELD_IDS[page_type]: detail})
