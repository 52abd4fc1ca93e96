"""Starts a private one-node cluster, which all tests in this directory share."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from helpers.one_node_cluster import OneNodeCluster

# Set this to the STREAMJOBS_HOME of a running cluster to use that instead.
CLUSTER_VARIABLE = "STREAMJOBS_TEST_CLUSTER"


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Start the cluster before xdist starts its workers, which inherit CLUSTER_VARIABLE."""
    config = session.config
    if CLUSTER_VARIABLE in os.environ or config.option.collectonly:
        return
    # The special characters make every test check the quoting of paths.
    directory = Path(tempfile.mkdtemp(prefix="streamjobs é & $x, 100% ")).resolve()
    os.environ[CLUSTER_VARIABLE] = str(directory)
    cluster = OneNodeCluster(directory)
    config.add_cleanup(lambda: shutil.rmtree(directory))
    config.add_cleanup(lambda: cluster.run_command("down"))
    cluster.run_command("up", "--free-ports")


def pytest_collection_modifyitems(items):
    """Run the exclusive tests last, so that the others do not wait for them."""
    items.sort(key=lambda item: bool(item.get_closest_marker("exclusive")))


@pytest.fixture(scope="session")
def cluster():
    return OneNodeCluster(Path(os.environ[CLUSTER_VARIABLE]))


@pytest.fixture(autouse=True)
def cluster_lock(request, cluster):
    """Hold a shared lock on the cluster, or an exclusive one for a test with that marker."""
    is_exclusive = request.node.get_closest_marker("exclusive")
    with open(cluster.home.root.parent / "test.lock", "w") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX if is_exclusive else fcntl.LOCK_SH)
        yield
