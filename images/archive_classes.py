"""Run by the image build: exercises Spark once, so that the JVM leaves an archive of the classes that pods load."""

import json
import os
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway

from xgbjob.distributed.jvm import Jvm, find_java, spark_home
from xgbjob.distributed.pyspark_internals import use_gateway

# There is no cluster to exercise, so the classes that talk to one are loaded by name.
CLUSTER_PACKAGES = (
    "org/apache/spark/scheduler/cluster/",
    "org/apache/spark/deploy/k8s/",
    "org/apache/spark/executor/",
    "org/apache/spark/network/",
    "org/apache/spark/rpc/",
    "io/fabric8/kubernetes/client/",
    "io/vertx/core/",
    "io/netty/handler/ssl/",
    "io/netty/handler/codec/http/",
)
POD = json.dumps({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"resources": {"limits": {"cpu": "1"}}}]}})

with tempfile.TemporaryDirectory() as scratch:
    process = Jvm(find_java(), {}, Path(scratch), os.environ)
    while not process.gateway_file.exists():
        assert process.exit_status() is None, process.log.read_text()
        time.sleep(0.05)
    use_gateway(process.gateway_file)
    gateway = launch_gateway()
    settings = {"spark.master": "local[1]", "spark.app.name": "build", "spark.ui.enabled": "false"}
    context = SparkContext(conf=SparkConf(loadDefaults=False).setAll(list(settings.items())), gateway=gateway)
    context.parallelize([0], 1).barrier().mapPartitions(list).collect()

    serialization = gateway.jvm.io.fabric8.kubernetes.client.utils.KubernetesSerialization()
    serialization.asJson(serialization.unmarshal(POD))
    load = gateway.jvm.java.lang.ClassLoader.getSystemClassLoader().loadClass
    for jar in (spark_home() / "jars").glob("*.jar"):
        for name in zipfile.ZipFile(jar).namelist():
            if name.startswith(CLUSTER_PACKAGES) and name.endswith(".class"):
                with suppress(Py4JError):  # Some need libraries that Spark does not ship.
                    load(name.removesuffix(".class").replace("/", "."))
    context.stop()
    process.stop(keep_classes=True)
