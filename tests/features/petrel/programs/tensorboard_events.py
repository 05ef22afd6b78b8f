"""Write events, wait until another client sees the last, and end without closing the writer."""

import os
import time

import boto3
from tensorboard.summary import Writer

ROOT = os.environ["ROOT"]

writer = Writer(ROOT + "/board")
for step in range(200):
    writer.add_scalar("loss", 1.0, step)
    writer.flush()
writer.add_scalar("the-last", 1.0, 0)

client, name = boto3.client("s3"), ROOT.removeprefix("s3://")


def stored():
    keys = [each["Key"] for each in client.list_objects_v2(Bucket=name)["Contents"]]
    return b"".join(client.get_object(Bucket=name, Key=key)["Body"].read() for key in keys)


while b"the-last" not in stored():
    time.sleep(0.2)
os._exit(0)
