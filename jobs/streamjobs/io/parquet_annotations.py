"""Carries a Parquet column's annotation from input to output, where its Arrow type loses it.

An annotation is the converted type and the logical type in a SchemaElement of parquet.thrift.
"""

from __future__ import annotations

from streamjobs.io.thrift import Struct, decode_struct, encode_struct

ANNOTATION_KEY = b"streamjobs.annotation"  # in a leaf's field metadata

_CONVERTED_TYPE, _LOGICAL_TYPE = 6, 10
_CONVERTED_TIMESTAMPS, _CONVERTED_BSON, _CONVERTED_INTERVAL = (9, 10), 20, 21
_LOGICAL_TIME, _LOGICAL_GEOMETRY, _LOGICAL_GEOGRAPHY = 7, 17, 18
_IS_ADJUSTED_TO_UTC = 1


def extract_annotation(element: Struct) -> bytes | None:
    """Return the value of ANNOTATION_KEY for the leaf `element`, or None if it needs none."""
    converted, logical = element.get(_CONVERTED_TYPE), element.get(_LOGICAL_TYPE, {})
    is_lost = (
        converted in (_CONVERTED_BSON, _CONVERTED_INTERVAL)
        # With no logical type, this is an instant to Spark and a naive timestamp to DuckDB.
        or (converted in _CONVERTED_TIMESTAMPS and not logical)
        or logical.get(_LOGICAL_TIME, {}).get(_IS_ADJUSTED_TO_UTC)
        or logical.keys() & {_LOGICAL_GEOMETRY, _LOGICAL_GEOGRAPHY}
    )
    annotation = {_CONVERTED_TYPE: converted, _LOGICAL_TYPE: logical or None}
    return bytes(encode_struct(annotation)) if is_lost else None


def restore_annotation(element: Struct, annotation: bytes | None) -> None:
    """Give the leaf `element`, which PyArrow wrote, the result of `extract_annotation`."""
    if annotation:
        element.update({_CONVERTED_TYPE: None, _LOGICAL_TYPE: None, **decode_struct(annotation)[0]})
    elif time_type := element.get(_LOGICAL_TYPE, {}).get(_LOGICAL_TIME):
        time_type[_IS_ADJUSTED_TO_UTC] = False  # PyArrow 21 always writes true
        element[_CONVERTED_TYPE] = None
