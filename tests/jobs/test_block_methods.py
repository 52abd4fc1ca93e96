"""The block methods. Their results are validated, so every runner reports the same error."""

import pytest

from helpers import block_jobs
from helpers.run_configs import MANY_SPLITS, RUNNERS, RunConfig
from helpers.running import get_job_output, run_job

TEXT = b"the the the the\ncat dog\ndog\n"
pytestmark = pytest.mark.parametrize("runner", RUNNERS)


@pytest.mark.parametrize("config", [RunConfig(), MANY_SPLITS], ids=["one-split", "many-splits"])
@pytest.mark.parametrize(
    ("job_class", "expected"),
    [
        (block_jobs.CountTokens, b"cat\t1\ndog\t2\nthe\t4\n"),
        (block_jobs.AllBlockMethods, b"1 CAT\n2 DOG\n4 THE\n"),
        (block_jobs.SortByCount, b"cat\ndog\nthe\n"),
        (block_jobs.NamedTupleValues, b"3\n6\n12\n"),
        (block_jobs.MixedTypeValues, b"cat\t('c',)\ndog\t('d', 'o', 'g')\nthe\ttext\n"),
        (block_jobs.MaxWordPerLength, b"3\tthe\n"),
        (block_jobs.TotalCount, b"total\t7\n"),
        (block_jobs.DropStopWord, b"cat\t1\ndog\t2\n"),
    ],
)
def test_job_output(runner, config, job_class, expected):
    assert config.get_output(job_class, [TEXT], "-r", runner) == expected


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        pytest.param(
            {"key_mapper": lambda self, tokens, counts, _: (tokens[1:], counts)},
            "gave 2 keys but 3 values",
            id="fewer-keys-than-values",
        ),
        pytest.param(
            {"key_mapper": lambda self, tokens, counts, _: ([-1, 0, 1], counts)},
            "gave the key -1",
            id="negative-key",
        ),
        pytest.param(
            {"key_mapper": lambda self, tokens, counts, _: (["a", 1, "b"], counts)},
            "gave the key 1",
            id="mixed-key-types",
        ),
        pytest.param(
            {"key_mapper": lambda self, tokens, counts, _: (tokens, None)},
            "gave no values",
            id="no-values",
        ),
        pytest.param(
            {"block_mapper": lambda self, split: split},
            "must yield lists of tokens, not a str",
            id="block-not-tokenized",
        ),
        pytest.param(
            {"block_mapper": lambda self, split: [[1]]},
            "a token must be text, not 1",
            id="integer-token",
        ),
        pytest.param(
            {"block_reducer": lambda self, batches: ((keys, keys[1:]) for keys, _ in batches)},
            "gave 3 keys but 2 lines",
            id="fewer-lines-than-keys",
        ),
        pytest.param(
            {"block_reducer": lambda self, batches: ((keys[::-1], keys) for keys, _ in batches)},
            "gave its keys out of order",
            id="unsorted-keys",
        ),
        pytest.param(
            {"mapper": lambda *_: ()},
            "a job with block_mapper cannot also have mapper",
            id="two-mappers",
        ),
        pytest.param(
            {"combiner": lambda *_: (), "block_combiner": max},
            "a job with block_combiner cannot also have combiner",
            id="two-combiners",
        ),
        pytest.param(
            {"reducer_final": lambda self: (), "block_reducer": lambda self, batches: batches},
            "a job with block_reducer cannot also have reducer_final",
            id="two-reducers",
        ),
        pytest.param(
            {"reducer": lambda *_: (), "steps": lambda self: [self.block_step()]},
            "a job with block steps cannot also have reducer",
            id="reducer-outside-steps",
        ),
        pytest.param(
            {"prepare": lambda self: lambda: 1},
            "what prepare returns cannot be sent to tasks",
            id="unpicklable-prepare-result",
        ),
    ],
)
def test_invalid_job_is_rejected(runner, methods, message):
    job_class = type("InvalidJob", (block_jobs.CountTokens,), {**methods, "__module__": __name__})
    assert message in run_job(job_class, "-r", runner, stdin=TEXT).get_error_line()


class RequiredPrefix(block_jobs.CountTokens):
    def configure_args(self):
        super().configure_args()
        self.add_launcher_arg("--prefix", required=True)

    def check_options(self):
        if not self.options.prefix:
            self.arg_parser.error("--prefix is empty")

    def prepare(self):
        return self.options.prefix

    def key_mapper(self, tokens, counts, record_indexes):
        return [self.plan.prepared + token for token in tokens], counts


def test_driver_option_can_be_required(runner):
    assert get_job_output(RequiredPrefix, "-r", runner, "--prefix", "x", stdin=b"a") == b"xa\t1\n"
    with pytest.raises(ValueError, match="required: --prefix"):
        RequiredPrefix([])
