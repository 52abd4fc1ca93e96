"""Submit the Spark peer to the one-node cluster's YARN."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from commands import join_args
from measure import BenchmarkError
from paths import PEERS_DIRECTORY

LOOPBACK_ADDRESS = "127.0.0.1"
EXECUTOR_GIB_PER_CORE = 1  # as for a MapReduce container
SHUFFLE_PARTITIONS_PER_CORE = 4


def build_spark_command(*args: str) -> str:
    """Return the command that runs peers/spark_jobs.py with `args`, in one executor.

    The executor has every core. It reads Spark's jars from the installation, with no upload.
    """
    if not (spec := find_spec("pyspark")):
        raise BenchmarkError("pyspark is not installed: it is in the extra 'bench'")
    spark_home, hadoop_home = Path(spec.origin).parent, Path(os.environ["HADOOP_HOME"])
    core_count = os.cpu_count()
    jvm_variables = {"JAVA_HOME": hadoop_home / "jdk", "SPARK_LOCAL_IP": LOOPBACK_ADDRESS}
    client_variables = {
        **jvm_variables,
        "SPARK_HOME": spark_home,
        "HADOOP_CONF_DIR": hadoop_home / "etc/hadoop",
        "PYSPARK_PYTHON": sys.executable,
    }
    conf = {
        "spark.master": "yarn",
        "spark.executor.instances": 1,
        "spark.executor.cores": core_count,
        "spark.executor.memory": f"{EXECUTOR_GIB_PER_CORE * core_count}g",
        "spark.sql.shuffle.partitions": SHUFFLE_PARTITIONS_PER_CORE * core_count,
        "spark.yarn.jars": f"local:{spark_home}/jars/*",
        "spark.driver.host": LOOPBACK_ADDRESS,
        "spark.driver.bindAddress": LOOPBACK_ADDRESS,
        "spark.ui.enabled": "false",
    }
    for prefix in "spark.executorEnv", "spark.yarn.appMasterEnv":
        conf |= {f"{prefix}.{name}": value for name, value in jvm_variables.items()}
    return join_args(
        "env",
        *(f"{name}={value}" for name, value in client_variables.items()),
        spark_home / "bin/spark-submit",
        *(f"--conf={name}={value}" for name, value in conf.items()),
        PEERS_DIRECTORY / "spark_jobs.py",
        *args,
    )
