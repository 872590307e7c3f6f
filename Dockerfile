# Targets: operator, cpu, gpu. In each, xgbjob itself is the last layer, so a source edit rebuilds nothing else.
# The base must have apt and Python 3.11 as python3: the pins in images/ are resolved for that version.
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BASE_IMAGE} AS runtime
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 python3-venv \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/venv \
 && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp xgbjob
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    HOME=/tmp PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /tmp

FROM runtime AS wheel
COPY images/build.txt /opt/xgbjob/pins.txt
RUN pip install --no-deps -r /opt/xgbjob/pins.txt
COPY pyproject.toml README.md LICENSE /src/
COPY api /src/api
COPY jobs /src/jobs
COPY operator /src/operator
RUN pip install --no-deps --no-build-isolation --compile --root /installed /src

FROM runtime AS operator
COPY images/operator.txt /opt/xgbjob/pins.txt
RUN pip install --no-deps -r /opt/xgbjob/pins.txt
USER 10001:10001
ENTRYPOINT ["xgbjob-operator"]
COPY --from=wheel /installed/opt/venv /opt/venv

FROM runtime AS spark
# Java's package fails to install where the slim base has dropped the manual folders. Spark calls ps and pgrep.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
 && apt-get install -y --no-install-recommends libnss-wrapper openjdk-17-jre-headless procps tini \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
ENV SPARK_HOME=/opt/venv/lib/python3.11/site-packages/pyspark PYSPARK_PYTHON=/opt/venv/bin/python \
    XGBJOB_CLASS_ARCHIVE=/opt/xgbjob/classes.jsa
COPY images/spark.txt /opt/xgbjob/pins.txt
RUN pip install --no-deps -r /opt/xgbjob/pins.txt
COPY jobs/xgbjob/distributed/jvm.py jobs/xgbjob/distributed/pyspark_internals.py \
     jobs/xgbjob/distributed/log4j2.properties /opt/xgbjob/build/xgbjob/distributed/
COPY images/archive_classes.py /opt/xgbjob/build/
RUN SPARK_LOCAL_IP=127.0.0.1 python /opt/xgbjob/build/archive_classes.py && test -s "$XGBJOB_CLASS_ARCHIVE"
ENTRYPOINT ["tini", "--", "/opt/xgbjob/entrypoint"]
CMD ["xgbjob", "--help"]

FROM spark AS gpu
COPY images/gpu.txt /opt/xgbjob/pins.txt
RUN pip install --no-deps -r /opt/xgbjob/pins.txt
# NVIDIA_VISIBLE_DEVICES is left for the device plugin to set. With "all" here, a pod that asked for no GPU,
# such as the driver, would be handed every GPU of its node.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility NVIDIA_REQUIRE_CUDA="cuda>=12.0" \
    PATH=${PATH}:/usr/local/nvidia/bin LD_LIBRARY_PATH=/usr/local/nvidia/lib64
COPY images/entrypoint images/discover-gpus /opt/xgbjob/
USER 10001:10001
COPY --from=wheel /installed/opt/venv /opt/venv

FROM spark AS cpu
COPY images/cpu.txt /opt/xgbjob/pins.txt
RUN pip install --no-deps -r /opt/xgbjob/pins.txt
COPY images/entrypoint images/discover-gpus /opt/xgbjob/
USER 10001:10001
COPY --from=wheel /installed/opt/venv /opt/venv
