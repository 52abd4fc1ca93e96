"""Unites the Arrow schemas of several files by name, and converts batches to the result."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from streamjobs.errors import JobError, quote_excerpt
from streamjobs.io.arrow_layouts import (
    are_fields_identical,
    build_batch,
    build_list_array,
    build_struct_array,
    from_plain_array,
    get_child_fields,
    get_validity,
    replace_child_fields,
    split_lists,
    to_plain_array,
    to_plain_type,
)
from streamjobs.io.columns import normalize_column_name
from streamjobs.io.parquet_columns import INT96_KEY

# Prefixes of the metadata keys under which writers repeat the schema. Their readers trust the copy.
_SCHEMA_COPY_KEYS = (
    b"ARROW:schema",
    b"avro.schema",
    b"huggingface",
    b"iceberg.schema",
    b"org.apache.spark.sql.parquet.row.metadata",
    b"pandas",
    b"parquet.avro.schema",
    b"parquet.proto.",
    b"pig.schema",
    b"thrift.",
)
_TIME_UNITS = ["s", "ms", "us", "ns"]
# Two different plain types can be united or converted only if one of these accepts both.
_TYPE_FAMILIES = [
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_timestamp,
    pa.types.is_date,
    pa.types.is_time,
    pa.types.is_duration,
    lambda data_type: pa.types.is_binary(data_type) or pa.types.is_fixed_size_binary(data_type),
    pa.types.is_struct,
    pa.types.is_list,
    pa.types.is_map,
]

_Path = tuple[str, ...]


def is_int96(field: pa.Field) -> bool:
    return INT96_KEY in (field.metadata or ())


def unite_schemas(schemas: Sequence[tuple[str, pa.Schema]]) -> pa.Schema:
    """Return a schema that holds the rows of each (file name, schema) of `schemas` without loss.

    Raises JobError if the types of a column conflict.
    """
    distinct: dict[bytes, tuple[str, pa.Schema]] = {}
    for file_name, schema in schemas:
        distinct.setdefault(schema.serialize().to_pybytes(), (file_name, schema))
    fields = _unite_members([(name, list(schema)) for name, schema in distinct.values()], ())
    united = replace_fields(schemas[0][1], fields)
    if b"geo" in (united.metadata or ()):
        geo_metadata = _unite_geo_metadata(list(distinct.values()))
        united = united.with_metadata({**united.metadata, b"geo": geo_metadata})
    return united


def replace_fields(schema: pa.Schema, fields: Sequence[pa.Field]) -> pa.Schema:
    """Return a schema of `fields`, with the metadata of `schema` that is still true of them."""
    if are_fields_identical(list(schema), fields):
        return schema
    items = (schema.metadata or {}).items()
    return pa.schema(
        fields, {k: v for k, v in items if not k.startswith(_SCHEMA_COPY_KEYS)} or None
    )


def _unite_geo_metadata(schemas: Sequence[tuple[str, pa.Schema]]) -> bytes:
    """Return the first GeoParquet metadata of `schemas`, less what is false of another file."""
    texts: list[bytes] = [(schema.metadata or {}).get(b"geo", b"") for _, schema in schemas]
    if len(set(texts)) == 1:
        return texts[0]
    first, *others = map(_parse_geo_metadata, texts)
    for name, column in first["columns"].items():
        column.pop("bbox", None)
        for (file_name, _), other in zip(schemas[1:], others):
            other_column = other["columns"].get(name)
            if other_column and _get_crs_id(other_column) != _get_crs_id(column):
                raise JobError(
                    f"column {quote_excerpt(name)} has different coordinate reference systems in "
                    f"{schemas[0][0]} and {file_name}: reproject one, or run the job on each"
                )
            other_column = other_column or {}
            if other_column.get("geometry_types") != column.get("geometry_types"):
                column["geometry_types"] = []  # means any type
            for key in ("orientation", "covering"):
                if other_column.get(key) != column.get(key):
                    column.pop(key, None)
    return json.dumps(first).encode() if first["columns"] else texts[0]


def _parse_geo_metadata(text: bytes) -> Any:
    """Return the JSON `text`, or metadata of no columns if it is not GeoParquet's."""
    try:
        metadata = json.loads(text)
        if all(isinstance(column, dict) for column in metadata["columns"].values()):
            return metadata
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    return {"columns": {}}


def _get_crs_id(column: dict[str, Any]) -> object:
    default_id = {"authority": "OGC", "code": "CRS84"}
    crs = column.get("crs", {"id": default_id})
    crs_id = crs.get("id", crs) if isinstance(crs, dict) else crs
    # GeoParquet puts longitude first in any system, so these two are equivalent.
    return default_id if crs_id == {"authority": "EPSG", "code": 4326} else crs_id


def _compute_match_keys(name_lists: Sequence[Sequence[str]]) -> list[list[tuple[str, int]]]:
    """Return a key for each name of `name_lists`. Names of one column have equal keys.

    A key is the normalized name, unless some list has two variants of that, and the number of
    earlier occurrences in its list.
    """
    normalized = {name: normalize_column_name(name) for name in set().union(*name_lists)}
    ambiguous: set[str] = set()
    for names in name_lists:
        variant_counts = Counter(normalized[name] for name in set(names))
        ambiguous.update(name for name, count in variant_counts.items() if count > 1)
    key_lists = []
    for names in name_lists:
        counts: Counter[str] = Counter()
        keys = []
        for name in names:
            key = f"={name}" if normalized[name] in ambiguous else f"~{normalized[name]}"
            keys.append((key, counts[key]))
            counts[key] += 1
        key_lists.append(keys)
    return key_lists


def _unite_members(sources: Sequence[tuple[str, list[pa.Field]]], path: _Path) -> list[pa.Field]:
    """Unite by name the columns, or the members of the struct `path`, of each file of `sources`."""
    key_lists = _compute_match_keys([[field.name for field in fields] for _, fields in sources])
    groups: dict[tuple[str, int], list[tuple[str, pa.Field]]] = {}
    for (file_name, fields), keys in zip(sources, key_lists):
        for key, field in zip(keys, fields):
            groups.setdefault(key, []).append((file_name, field))
    united = []
    for (key_name, _), group in groups.items():
        member_path = (*path, group[0][1].name)
        if len(group) != len(groups[key_name, 0]):
            raise JobError(
                f"{group[0][0]} has more columns named {_quote_path(member_path)} than another "
                "file, so they cannot be matched by name: rename them"
            )
        field = _unite_fields(group, member_path)
        united.append(field if len(group) == len(sources) else field.with_nullable(True))
    return united


def _unite_fields(sources: Sequence[tuple[str, pa.Field]], path: _Path) -> pa.Field:
    first = sources[0][1]
    if all(field.equals(first, check_metadata=True) for _, field in sources):
        return first
    typed = [source for source in sources if not pa.types.is_null(source[1].type)] or sources
    metadata = {
        key: value
        for key, value in (typed[0][1].metadata or {}).items()
        if all((field.metadata or {}).get(key) == value for _, field in typed)
    }
    nullable = any(field.nullable for _, field in sources)
    return pa.field(first.name, _unite_types(typed, path), nullable, metadata or None)


def _unite_types(sources: Sequence[tuple[str, pa.Field]], path: _Path) -> pa.DataType:
    # An INT96 leaf takes the zone of the other timestamps, or their lack of one.
    zone = next((getattr(f.type, "tz", None) for _, f in sources if not is_int96(f)), None)
    types = [pa.timestamp(f.type.unit, zone) if is_int96(f) else f.type for _, f in sources]
    united = types[0]
    for index, data_type in enumerate(types):
        united = _widen_type(united, data_type)
        if united is None:
            conflicts = (
                source
                for source, other in zip(sources, types[:index])
                if _widen_type(other, data_type) is None
                and not (is_int96(source[1]) and pa.types.is_timestamp(data_type))
            )
            first_name, first = next(conflicts, sources[0])
            file_name, field = sources[index]
            raise JobError(
                f"column {_quote_path(path)} is {_describe_type(first.type)} in {first_name} but "
                f"{_describe_type(field.type)} in {file_name}: rewrite one with the other's type"
            )
    if not united.num_fields and not pa.types.is_struct(united):
        return united
    children = [(name, get_child_fields(to_plain_type(field.type))) for name, field in sources]
    if pa.types.is_struct(united):
        return replace_child_fields(united, _unite_members(children, path))
    if pa.types.is_map(united):  # writers differ in the names of the key and the value
        key, value = (
            _unite_fields([(n, fields[0].type[index]) for n, fields in children], (*path, name))
            for index, name in enumerate(["key", "value"])
        )
        keys_sorted = all(field.type.keys_sorted for _, field in sources)
        if keys_sorted != united.keys_sorted:
            return pa.map_(key, value)
        return replace_child_fields(united, [united.field(0).with_type(pa.struct([key, value]))])
    element = _unite_fields([(name, fields[0]) for name, fields in children], path)
    return replace_child_fields(united, [element])


def _widen_type(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """Return a type that holds the values of both types, or None. Child fields are not compared."""
    if first == second:
        return first
    if isinstance(first, pa.BaseExtensionType) or isinstance(second, pa.BaseExtensionType):
        return pa.json_() if type(first) is type(second) is pa.JsonType else None
    has_same_layout = first.id == second.id and first.num_fields
    if has_same_layout and getattr(first, "list_size", 0) == getattr(second, "list_size", 0):
        return first
    first, second = to_plain_type(first), to_plain_type(second)
    if not _are_compatible(first, second):
        return None
    if first == second or pa.types.is_nested(first):
        return first
    if pa.types.is_decimal(first):
        scale = max(first.scale, second.scale)
        precision = scale + max(first.precision - first.scale, second.precision - second.scale)
        if precision > 76:
            return None
        return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    if hasattr(first, "unit"):
        finer = max(first, second, key=lambda data_type: _TIME_UNITS.index(data_type.unit))
        if not pa.types.is_timestamp(first) or first.tz == second.tz:
            return finer
        return pa.timestamp(finer.unit, "UTC") if first.tz and second.tz else None
    if pa.types.is_signed_integer(first) != pa.types.is_signed_integer(second):
        width = max(t.bit_width << pa.types.is_unsigned_integer(t) for t in (first, second))
        return pa.type_for_alias(f"int{width}") if width <= 64 else None
    if pa.types.is_primitive(first):
        return max(first, second, key=lambda data_type: data_type.bit_width)
    return pa.binary()


def _are_compatible(first: pa.DataType, second: pa.DataType) -> bool:
    return first == second or any(accepts(first) and accepts(second) for accepts in _TYPE_FAMILIES)


def conform_batch(batch: pa.RecordBatch, schema: pa.Schema, file_name: str) -> pa.RecordBatch:
    """Return `batch`, which is from `file_name`, in the `schema` that `unite_schemas` gave.

    A column or member that `batch` lacks is null, and one that `schema` lacks is dropped. Raises
    JobError for a value that cannot be converted without loss.
    """
    if batch.schema.equals(schema, check_metadata=True):
        return batch
    columns = _conform_members(batch.to_struct_array(), schema, (), file_name)
    return build_batch(schema, len(batch), columns)


def _conform_members(
    array: pa.StructArray, fields: Sequence[pa.Field], path: _Path, file_name: str
) -> list[pa.Array]:
    sources = list(array.type)
    source_keys, keys = _compute_match_keys([[f.name for f in sources], [f.name for f in fields]])
    indexes = {key: index for index, key in enumerate(source_keys)}
    return [
        pa.nulls(len(array), field.type)
        if index is None
        else _conform_array(
            array.field(index), sources[index], field.type, (*path, field.name), file_name
        )
        for field, index in zip(fields, map(indexes.get, keys))
    ]


def _conform_array(
    array: pa.Array, source: pa.Field, target: pa.DataType, path: _Path, file_name: str
) -> pa.Array:
    """Return `array`, which has the values of the field `source`, as the type `target`."""
    if array.type.equals(target, check_metadata=True):
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), target)
    if isinstance(target, pa.BaseExtensionType):
        storage = _conform_array(array, source, target.storage_type, path, file_name)
        return pa.ExtensionArray.from_storage(target, storage)
    if not _is_convertible(source, target):
        raise JobError(
            f"column {_quote_path(path)} of {file_name} is {_describe_type(source.type)}, which "
            f"cannot be converted to {_describe_type(target)}: rewrite the file with that type"
        )
    array = to_plain_array(array)
    if pa.types.is_struct(target):
        members = _conform_members(array, target, path, file_name)
        return build_struct_array(target, len(array), get_validity(array), members)
    if pa.types.is_nested(target):
        offsets, elements = split_lists(array)
        element_type = target.field(0).type
        if pa.types.is_map(target):
            members = [
                _conform_array(
                    elements.field(i), elements.type[i], f.type, (*path, f.name), file_name
                )
                for i, f in enumerate(element_type)
            ]
            elements = build_struct_array(element_type, len(elements), None, members)
        else:
            elements = _conform_array(elements, array.type.field(0), element_type, path, file_name)
        return build_list_array(target, get_validity(array), offsets, elements)
    try:
        return from_plain_array(array.cast(to_plain_type(target)), target)
    except pa.ArrowInvalid:
        raise JobError(
            f"column {_quote_path(path)} of {file_name} has a {_describe_type(source.type)} value "
            f"that does not fit {_describe_type(target)}, the type that other files need: rewrite "
            "the files with one type"
        ) from None


def _is_convertible(source: pa.Field, target: pa.DataType) -> bool:
    """Return whether converting `source` to `target` either keeps a value or fails."""
    if isinstance(target, pa.FixedSizeListType):
        storage_type = getattr(source.type, "storage_type", source.type)
        return bool(target.list_size == getattr(storage_type, "list_size", None))
    source_type, target = to_plain_type(source.type), to_plain_type(target)
    if not _are_compatible(source_type, target):
        return False
    if pa.types.is_timestamp(target):
        return is_int96(source) or bool(source_type.tz) == bool(target.tz)
    return not pa.types.is_floating(target) or source_type.bit_width <= target.bit_width


def _quote_path(path: _Path) -> str:
    return quote_excerpt(".".join(path), 200)


def _describe_type(data_type: pa.DataType) -> str:
    text = str(data_type)
    return text if len(text) <= 80 else text[:80] + "..."
