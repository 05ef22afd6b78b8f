"""A fresh bucket, seen through a client that shares no code with autopatch."""

import time
import uuid

from tests.rigs.s3_server import boto3_client


class Bucket:
    hides_trials = False  # for keys that may not delete them
    waits_a_second = False  # after each `put`, for a server whose times never have a fraction

    def __init__(self, endpoint, existing=None, suffix="", is_versioned=False, root="", **client_options):
        """With a `root`, only that folder of the bucket is seen. Programs know the bucket with the `suffix`."""
        self.endpoint = endpoint
        self.client = boto3_client(endpoint, **client_options)
        self.name = existing or f"test-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}{suffix}/{root}".rstrip("/")
        self._prefix = root and root + "/"
        if not existing:
            self.client.create_bucket(Bucket=self.name)
        if is_versioned:
            self.client.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": "Enabled"})
        if root:
            self.client.meta.events.register("provide-client-params", self._add_root)

    def _add_root(self, params, **_):
        params.update({name: self._prefix + params[name] for name in ("Key", "Prefix") if name in params})

    def put(self, key, data):
        started = time.time()
        self.client.put_object(Bucket=self.name, Key=key, Body=data)
        # A time with no fraction looks rounded, so `recover` would hold back a file written in the next second.
        if int(started - 0.001) != int(time.time() + 0.001):
            time.sleep(0.002)
            self.client.put_object(Bucket=self.name, Key=key, Body=data)
        if self.waits_a_second:
            time.sleep(1.01 - time.time() % 1)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self, prefix=""):
        """Every key, the markers of folders too."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        keys = (entry["Key"].removeprefix(self._prefix) for page in pages for entry in page.get("Contents", ()))
        return sorted(key for key in keys if key and not (self.hides_trials and ".autopatch-trial-" in key))

    def files(self, prefix=""):
        """The names of the files under a prefix, relative to it."""
        return [key.removeprefix(prefix) for key in self.keys(prefix) if not key.endswith("/")]

    def unfinished_uploads(self, key):
        return self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", [])

    def versions(self):
        """The key of each version and of each delete marker."""
        listed = self.client.list_object_versions(Bucket=self.name)
        return sorted(each["Key"] for each in (*listed.get("Versions", ()), *listed.get("DeleteMarkers", ())))
