"""wordcount --segment."""

import importlib.util
import json
import os
import subprocess
import sys
import zipfile
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.run_configs import run_configs
from helpers.running import FORCE_ARROW_ARG, get_job_output, run_job, spawn_job
from streamjobs.io.segmenter import ICU_MODULE, load_word_breaker
from streamjobs.runners.distributions import find_distributions
from wordcount import WordCount

needs_icu = pytest.mark.skipif(not importlib.util.find_spec("icu4py"), reason="needs icu4py")


@needs_icu
@pytest.mark.parametrize("path_args", [[], [FORCE_ARROW_ARG]], ids=["lists", "arrow"])
@pytest.mark.parametrize(
    ("args", "text", "expected"),
    [
        ("", "我们在北京。北京！", "北京\t2\n在\t1\n我们\t1\n"),
        ("", "東京でコーヒー", "で\t1\nコーヒー\t1\n東京\t1\n"),
        ("", "ฉันกินข้าว", "กิน\t1\nข้าว\t1\nฉัน\t1\n"),
        ("", "it’s 3.14, a_b -- _ 😀\0x-y", "3.14\t1\na_b\t1\nit’s\t1\nx\t1\ny\t1\n"),
        ("", "😀caf\udce9,𠮷 \udcff!", "caf\udce9\t1\n𠮷\t1\n\udcff\t1\n"),
        ("--ignore-case", "CAFÉ北京cafe\u0301", "café\t2\n北京\t1\n"),
        ("--ngrams=2", "我们在，北京\n北京", "在 北京\t1\n我们 在\t1\n"),
        ("--document-frequency", "北京，北京\n在北京", "北京\t2\n在\t1\n"),
        ("--min-length=2 --top=1", "在在在北京", "北京\t1\n"),
    ],
)
def test_only_word_segments_count(args, text, expected, path_args):
    data = text.encode("utf-8", "surrogateescape")
    output = get_job_output(WordCount, "--segment", *args.split(), *path_args, stdin=data)
    assert output.decode("utf-8", "surrogateescape") == expected


@needs_icu
def test_fields_and_stop_words(tmp_path):
    (tmp_path / "stop").write_bytes("在\n我们北京\n".encode())
    (tmp_path / "t.csv").write_bytes('id,text\n1,"我们在\n北京"\n'.encode())
    (tmp_path / "t.jsonl").write_text(json.dumps({"text": ["我们在", "北京"]}))
    pq.write_table(pa.table({"text": ["我们在北京"]}), tmp_path / "t.parquet")
    for name, *args in ["t.csv"], ["t.jsonl", "--json"], ["t.parquet"]:
        args += ["--segment", "--field=text", "--stop-words", tmp_path / "stop", tmp_path / name]
        assert get_job_output(WordCount, *args).decode() == "北京\t1\n我们\t1\n"


@needs_icu
@settings(max_examples=settings.default.max_examples // 4)
@given(
    fragments=st.lists(st.sampled_from([*"ab1.,' \n。の", "北京", "大学", "テスト", "ข้าว", "한"])),
    config=run_configs,
)
def test_words_equal_those_of_icu_on_whole_lines(fragments, config):
    from icu4py.breakers import WordBreaker

    text = "".join(fragments)
    segments = (segment for line in text.split("\n") for segment in WordBreaker(line, "en"))
    counts = Counter(segment.encode() for segment in segments if any(map(str.isalnum, segment)))
    expected = b"".join(b"%s\t%d\n" % pair for pair in sorted(counts.items()))
    assert config.get_output(WordCount, [text.encode()], "--segment") == expected


@needs_icu
def test_result_depends_on_neither_locale_nor_earlier_text():
    data = "ｰ日本語\na.b a:b\n".encode()
    expected = get_job_output(WordCount, "--segment", stdin=data)
    environment = {**os.environ, "LC_ALL": "en_US_POSIX"}  # ICU's rules for it split at "."
    assert spawn_job("wordcount", "--segment", stdin=data, env=environment).stdout == expected


def test_missing_library_fails_before_input_is_read(monkeypatch):
    load_word_breaker.cache_clear()
    monkeypatch.setitem(sys.modules, ICU_MODULE, None)
    error_line = run_job(WordCount, "--segment", "missing.txt").get_error_line()
    assert error_line.startswith("wordcount: --segment needs icu4py, which ")


@pytest.mark.parametrize("option", ["--words", "--pattern=a", "--delimiter=,"])
def test_other_definition_of_a_word_is_rejected(option):
    with pytest.raises(ValueError, match="choose one of --words, --segment, --pattern and"):
        WordCount(["--segment", option])


@needs_icu
@pytest.mark.slow
def test_shipped_library_imports_from_its_unpacked_copy(tmp_path):
    plain_job, job = WordCount([]), WordCount(["--segment"])
    plain_job.prepare(), job.prepare()
    assert (list(plain_job.LIBRARIES), job.LIBRARIES) == ([], [ICU_MODULE])
    for distribution in find_distributions(ICU_MODULE):
        with zipfile.ZipFile(distribution.write_zip(tmp_path)) as archive:
            archive.extractall(tmp_path / "unpacked")
    source = f"from {ICU_MODULE} import *; print(ascii(list(WordBreaker({'在北京'!a}, ''))))"
    command = [sys.executable, "-S", "-E", "-c", source]  # without site-packages
    output = subprocess.check_output(command, cwd=tmp_path / "unpacked", text=True)
    assert output == ascii(["在", "北京"]) + "\n"
