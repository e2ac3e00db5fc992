"""Answers each line of JSON on standard input with one from a local Spark session."""

import json
import os
import sys

# The JVM inherits standard output, so replies go to a private copy of it.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

from pyspark.sql import SparkSession

scratch, cores = sys.argv[1:]
spark = SparkSession.builder.master(f"local[{cores}]").config(map={
    "spark.driver.memory": "12g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.ui.liveUpdate.period": "0",
    "spark.local.dir": scratch,
    "spark.sql.warehouse.dir": os.path.join(scratch, "warehouse"),
    "spark.sql.shuffle.partitions": 3 * int(cores),
}).getOrCreate()


def shuffled():
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty(60_000)
    return context.statusStore().executorSummary("driver").totalShuffleWrite()


def answer(sql):
    if not sql:
        return {"Shuffled": shuffled()}
    result = spark.sql(sql)
    rows = result.collect()
    return {"Columns": [{"Name": name, "Type": kind} for name, kind in result.dtypes], "Rows": rows}


for line in sys.stdin:
    try:
        reply = answer(json.loads(line))
    except Exception as error:
        reply = {"Error": str(error) or repr(error)}
    print(json.dumps(reply, default=str), file=replies, flush=True)
