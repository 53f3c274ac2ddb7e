"""One Spark session with real executor processes, all on loopback."""

import atexit
import os
import shutil
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

LOOPBACK = "127.0.0.1"


@cache
def session():
    pyspark = pytest.importorskip("pyspark", reason="install the extra spark")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17")
    from pyspark.sql import SparkSession

    scratch = TemporaryDirectory(prefix="spark-", ignore_cleanup_errors=True)
    # The cluster's workers write below SPARK_HOME, so they get a home of links to the real one.
    for part in Path(pyspark.__file__).parent.iterdir():
        if part.name in ("bin", "jars", "python"):
            (Path(scratch.name) / part.name).symlink_to(part)
    (Path(scratch.name) / "RELEASE").touch()
    os.environ.update(
        SPARK_HOME=scratch.name,
        SPARK_SCALA_VERSION="2.13",
        SPARK_LOCAL_IP=LOOPBACK,
        SPARK_LOCAL_HOSTNAME=LOOPBACK,
        PYSPARK_PYTHON=sys.executable,
    )
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.local.dir": scratch.name,
        "spark.log.level": "ERROR",
        "spark.sql.warehouse.dir": f"{scratch.name}/warehouse",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.session.timeZone": "Europe/Copenhagen",
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    atexit.register(scratch.cleanup)
    atexit.register(spark.stop)
    return spark
