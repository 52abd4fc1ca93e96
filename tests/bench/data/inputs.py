"""The named datasets, and input files that are generated from them on first use and cached."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data.catalogs import COMCAT, KAGGLE, NOAA, generate_catalog
from data.conversions import CONVERTERS
from data.documents import generate_documents
from data.log_records import (
    CSV_TEMPLATE,
    JSON_TEMPLATE,
    MULTILINE_CSV_TEMPLATE,
    POPULATION_RATIOS,
    generate_log,
    generate_long_lines,
)
from data.near_duplicates import (
    generate_corpus,
    generate_footer_documents,
    generate_short_lines,
    generate_template_documents,
)
from data.text import UNICODE_ALPHABETS, generate_prose, generate_rare_words
from paths import INPUT_DIRECTORY

SEED = 1
MB = 1_000_000
TEMP_SUFFIX = ".draft"  # part of a .gz input's bytes: gzip stores the file name in its header


class Dataset(NamedTuple):
    job_name: str
    extension: str
    generator: Callable[[np.random.Generator, int], Iterator[bytes]]


def _define_dataset(job_name: str, extension: str, generator: Callable, **parameters) -> Dataset:
    return Dataset(job_name, extension, partial(generator, **parameters))


def _define_dedup_datasets(base_name: str) -> dict[str, Dataset]:
    define = partial(_define_dataset, "dedup", population_ratio=POPULATION_RATIOS[base_name])
    return {
        base_name: define("txt", generate_log),
        f"{base_name}-unicode": define("txt", generate_log, alphabets=UNICODE_ALPHABETS),
        f"{base_name}-long": define("txt", generate_long_lines),
        f"{base_name}-csv": define("csv", generate_log, template=CSV_TEMPLATE),
        f"{base_name}-json": define("jsonl", generate_log, template=JSON_TEMPLATE),
        f"{base_name}-hot": define("txt", generate_log, has_hot_key=True),
        f"{base_name}-json-hot": define(
            "jsonl", generate_log, template=JSON_TEMPLATE, has_hot_key=True
        ),
        f"{base_name}-breaks": define("csv", generate_log, template=MULTILINE_CSV_TEMPLATE),
    }


# A dataset's name is BASE or BASE-VARIANT.
DATASETS = {
    "words": _define_dataset("wordcount", "txt", generate_prose),
    "words-unicode": _define_dataset(
        "wordcount", "txt", generate_prose, alphabets=UNICODE_ALPHABETS
    ),
    "words-long": _define_dataset("wordcount", "txt", generate_prose, words_per_line=70_000),
    "words-rare": _define_dataset("wordcount", "txt", generate_rare_words),
    **_define_dedup_datasets("repeated"),
    **_define_dedup_datasets("distinct"),
    "documents": _define_dataset("dedup", "jsonl", generate_documents),
    "corpus": _define_dataset("dedup", "jsonl", generate_corpus),
    "corpus-template": _define_dataset("dedup", "jsonl", generate_template_documents),
    "corpus-footer": _define_dataset("dedup", "jsonl", generate_footer_documents),
    "corpus-lines": _define_dataset("dedup", "txt", generate_short_lines),
    "comcat": _define_dataset("earthquakes", "csv", generate_catalog, schema=COMCAT),
    "comcat-unicode": _define_dataset(
        "earthquakes", "csv", generate_catalog, schema=COMCAT, alphabets=UNICODE_ALPHABETS
    ),
    "kaggle": _define_dataset("earthquakes", "csv", generate_catalog, schema=KAGGLE),
    "noaa": _define_dataset("earthquakes", "tsv", generate_catalog, schema=NOAA),
}


@dataclass(frozen=True)
class Input:
    """About `size` bytes of `dataset`: one file, or a directory of `file_count` files."""

    dataset: str
    size: int
    file_format: str = ""  # a key of CONVERTERS, or "" for the generated text
    file_count: int = 1
    records_per_file: int = 0  # if not 0, the remaining records are dropped
    overlap: float = 0  # the fraction of each file's records that is also in the next file

    @property
    def job_name(self) -> str:
        return DATASETS[self.dataset].job_name

    @property
    def extension(self) -> str:
        return DATASETS[self.dataset].extension

    @property
    def base_dataset(self) -> str:
        """The dataset's name without its variant. For a catalog, this names the schema."""
        return self.dataset.partition("-")[0]

    @property
    def unconverted(self) -> Input:
        """The same records as text, before conversion to `file_format`."""
        return replace(self, file_format="")

    @property
    def path(self) -> Path:
        if self.file_format:
            return Path(f"{self.unconverted.path}.{self.file_format}")
        if self.records_per_file:
            stem = f"{self.dataset}-{self.records_per_file}-lines"
        else:
            stem = f"{self.dataset}-{self.size / MB:g}MB"
        if self.file_count > 1:
            return INPUT_DIRECTORY / f"{stem}-x{self.file_count}"
        return INPUT_DIRECTORY / f"{stem}.{self.extension}"

    def generate_if_missing(self) -> None:
        """Create `path` atomically, unless it exists."""
        if self.path.exists():
            return
        INPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
        temp_path = self.path.with_name(self.path.name + TEMP_SUFFIX)
        if self.file_format:
            self._convert_files(temp_path)
        elif self.file_count > 1 or self.records_per_file:
            self._partition_records(temp_path)
        else:
            with open(temp_path, "wb") as file:
                file.writelines(self._generate_blocks())
        temp_path.rename(self.path)

    def _generate_blocks(self) -> Iterator[bytes]:
        return DATASETS[self.dataset].generator(np.random.default_rng(SEED), self.size)

    def _convert_files(self, output_path: Path) -> None:
        self.unconverted.generate_if_missing()
        convert_file = CONVERTERS[self.file_format]
        if self.file_count == 1:
            convert_file(self.unconverted.path, output_path)
            return
        output_path.mkdir(exist_ok=True)
        for path in self.unconverted.path.iterdir():
            convert_file(path, output_path / f"{path.name}.{self.file_format}")

    def _partition_records(self, output_path: Path) -> None:
        """Write consecutive records to each of `file_count` files. A catalog's header repeats."""
        blocks = self._generate_blocks()
        header = next(blocks) if self.job_name == "earthquakes" else b""
        records = [line for block in blocks for line in block.splitlines(keepends=True)]
        record_count = self.records_per_file or len(records) // self.file_count
        if self.file_count == 1:
            output_path.write_bytes(header + b"".join(records[:record_count]))
            return
        output_path.mkdir(exist_ok=True)
        stride = record_count - int(record_count * self.overlap)
        for file_index in range(self.file_count):
            start = file_index * stride
            path = output_path / f"{file_index:04}.{self.extension}"
            path.write_bytes(header + b"".join(records[start : start + record_count]))


def get_tiny_input(dataset: str, file_count: int = 1, records_per_file: int = 3) -> Input:
    """Return an input of a few records per file, whatever the value of `--scale`."""
    return Input(dataset, MB, file_count=file_count, records_per_file=records_per_file)
