"""A fresh bucket, seen through a client that shares no code with autopatch."""

import time
import uuid

from tests.rigs.s3_server import boto3_client


class Bucket:
    def __init__(self, endpoint, existing=None, **client_options):
        self.endpoint = endpoint
        self.client = boto3_client(endpoint, **client_options)
        self.name = existing or f"test-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        if not existing:
            self.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        started = time.time()
        self.client.put_object(Bucket=self.name, Key=key, Body=data)
        # A time with no fraction looks rounded, so `recover` would hold back a file written in the next second.
        if int(started - 0.001) != int(time.time() + 0.001):
            time.sleep(0.002)
            self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix=""):
        """Every key, the markers of folders too."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return sorted(entry["Key"] for page in pages for entry in page.get("Contents", ()))

    def files(self, prefix=""):
        """The names of the files under a prefix, relative to it."""
        return [key.removeprefix(prefix) for key in self.keys(prefix) if not key.endswith("/")]

    def unfinished_uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])
