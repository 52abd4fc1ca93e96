"""Settings that would corrupt the result, and switches that would be ignored, are rejected."""

import pytest
from mrjob.hadoop import HadoopJobRunner
from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner

from dedup import Dedup
from helpers.fake_cluster import run_on_fake_cluster
from helpers.running import get_job_output, run_job, spawn_job
from streamjobs import Job, MRStep
from streamjobs.internals import get_runner_switches

COMPARATOR = "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"


@pytest.mark.parametrize("runner_name", ["inline", "local", "hadoop"])
@pytest.mark.parametrize(
    "setting",
    [
        f"mapreduce.job.output.key.comparator.class={COMPARATOR}",
        f"mapred.output.key.comparator.class={COMPARATOR}",
        f"mapreduce.job.output.group.comparator.class={COMPARATOR}",
        "mapreduce.partition.keycomparator.options=-k2,2nr",
        "mapred.text.key.partitioner.options=-k1,1",
        "mapred.partitioner.class=Mine",
        "mapreduce.partition.binarypartitioner.right.offset=9",
        "stream.num.map.output.key.fields=2",
        "stream.map.output.field.separator=,",
        "stream.map.input=rawbytes",
        "stream.non.zero.exit.is.failure=false",
        "textinputformat.record.delimiter=;",
        "mapreduce.input.linerecordreader.line.maxlength=80",
        "mapred.max.map.failures.percent=5",
    ],
)
def test_a_setting_that_the_result_depends_on(runner_name, setting):
    error = run_job(Dedup, "-r", runner_name, "-D", setting, stdin=b"a\n").get_error_line()
    assert error.startswith(f"dedup: the setting {setting.partition('=')[0]} would change")


def test_harmless_settings_are_accepted():
    args = [
        "-Dmapreduce.map.failures.maxpercent=0",
        "-Dstream.name=x",
        "-Dmapreduce.map.memory.mb=9",
    ]
    assert get_job_output(Dedup, *args, stdin=b"a\n") == b"a\n"


class SortedSecondStep(Job):
    def steps(self):
        jobconf = {"mapreduce.partition.keycomparator.options": "-k2,2nr"}
        return [MRStep(mapper=None), MRStep(reducer=None, jobconf=jobconf)]


def test_the_jobconf_of_a_step():
    error = run_job(SortedSecondStep).get_error_line()
    assert "the setting mapreduce.partition.keycomparator.options" in error


@pytest.mark.parametrize(
    "hadoop_args",
    [
        "-D mapreduce.partition.keycomparator.options=-k2,2nr",
        "-jobconf stream.map.output=text",
        "-Dmapred.reduce.tasks=5",
        "-numReduceTasks 0",
        "-inputformat Mine",
    ],
)
def test_hadoop_args(tmp_path, hadoop_args):
    result = run_on_fake_cluster(tmp_path, "dedup", f"--hadoop-args={hadoop_args}")
    assert (result.exit_status, result.calls) == (1, [])
    assert result.stderr.startswith(("dedup: the setting", "dedup: --hadoop-args cannot"))


@pytest.mark.parametrize(
    "args",
    [
        "--step-output-dir=steps",
        "--sort-bin=sort -r local",
        "--hadoop-version=1.0",
        "--hadoop-log-dirs=logs -r hadoop",
        "--no-check-input-paths",
        "--spark-master=yarn -r hadoop",
        "--spark",
        "--instance-type=large",
        "--step-num=1",
        "--setup=true",
        "--python-bin=python3 -r inline",
    ],
)
def test_a_switch_that_would_be_ignored(args):
    status, stdout, stderr = spawn_job("dedup", *args.split())
    assert (status, stdout) == (2, b"")
    assert stderr.startswith(f"dedup: {args.split()[0].partition('=')[0]} ")


@pytest.mark.parametrize(("runner_name", "option"), [("local", "sort_bin"), ("inline", "setup")])
def test_a_configured_option_that_would_be_ignored(tmp_path, runner_name, option):
    (tmp_path / "conf").write_text(f"runners: {{{runner_name}: {{{option}: [sort]}}}}")
    error = spawn_job("dedup", "-r", runner_name, "-c", tmp_path / "conf").get_error_line()
    assert error.startswith(f"dedup: {option} ")


def test_the_manual_accounts_for_every_option_of_the_three_runners(pytestconfig):
    names = InlineMRJobRunner.OPT_NAMES | LocalMRJobRunner.OPT_NAMES | HadoopJobRunner.OPT_NAMES
    page = (pytestconfig.rootpath / "docs/running.md").read_text("utf-8")
    documented = {name for switch, name in get_runner_switches().items() if f"`{switch}" in page}
    assert {name for name in names - documented if not name.startswith("spark")} == set()


def test_label_and_owner_name_the_hadoop_job(tmp_path):
    [job] = run_on_fake_cluster(tmp_path, "dedup", "--label=nightly", "--owner=ann").jobs
    assert job["settings"]["mapreduce.job.name"] == "streamjobs nightly for ann"
