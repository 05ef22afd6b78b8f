"""The stores and policies that the tests can run on: real ones, and imitations in front of MinIO."""

import contextlib
import json
from typing import NamedTuple

from tests.rigs import quirks as q
from tests.rigs.bucket import Bucket
from tests.rigs.s3_server import ACCESS_KEY, KMS_KEY, REGION, SECRET_KEY

NO_CONDITIONS = "conditional writes"
NO_LISTING, NO_DELETE = "s3:ListBucket", "s3:DeleteObject"
PILING_UP = "s3:DeleteObjectVersion"

_OBJECTS = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts"]
_ANY = {"Effect": "Allow", "Action": ["s3:*"], "Resource": ["arn:aws:s3:::*"]}
_OWN = _ANY | {"Action": _OBJECTS, "Resource": [f"arn:aws:s3:::*/{q.OWN_PREFIX}*"]}
_LIST = _ANY | {"Action": ["s3:ListBucket"]}


def _deny(action, **more):
    return _ANY | {"Effect": "Deny", "Action": [action], **more}


class Store(NamedTuple):
    quirks: tuple = ()
    policy: tuple = ()  # statements that MinIO enforces
    options: str = ""  # what its users must set
    says: str = ""  # words of the warning or the refusal for what it cannot do
    is_versioned: bool = False
    root: str = ""  # the folder that may be used
    bucket_suffix: str = ""
    is_seaweedfs: bool = False

    @property
    def counts_whole_seconds(self):
        """Only a listing of a file's own name has a finer time."""
        return self.is_seaweedfs or self.says == NO_LISTING or bool(self.bucket_suffix)

    def bucket(self, endpoint):
        return Bucket(endpoint, suffix=self.bucket_suffix, is_versioned=self.is_versioned, root=self.root)


STORES = {
    "obs": Store((q.v1_listing, q.ignores_conditions), says=NO_CONDITIONS),
    "obs-parallel": Store((q.refuses_v2, q.folders_answer)),
    "oss": Store((q.refuses_conditions, q.oss_header), says=NO_CONDITIONS),
    "cos": Store((q.v1_listing, q.ignores_conditions, q.cos_header), says=NO_CONDITIONS),
    "b2": Store((q.refuses_conditions,), says=NO_CONDITIONS, is_versioned=True),
    "r2": Store((q.equal_parts, q.quoted_etags, q.names_versions)),
    "gcs": Store((q.no_batches, q.ignores_conditions, q.generations)),
    "express": Store((q.express,), bucket_suffix=q.EXPRESS),
    "bare-etags": Store((q.bare_etags,)),
    "requester-pays": Store((q.requester_pays,), options="requester_pays=true"),
    "needs-encryption": Store((q.needs_encryption,), options="server_side_encryption=AES256"),
    "no-listing": Store((q.no_listing,), says=NO_LISTING),
    "own-prefix": Store((q.own_prefix,), root=q.OWN_PREFIX + "run"),
    "versions-kept": Store((q.keeps_versions,), says=PILING_UP, is_versioned=True),
    "minio-versioned": Store(is_versioned=True),
    "minio-encryption": Store(
        policy=(_ANY, _deny("s3:PutObject", Condition={"StringEquals": {"s3:x-amz-server-side-encryption": "AES256"}})),
        options=f"kms_key_id={KMS_KEY}",
    ),
    "minio-no-listing": Store(policy=(_ANY | {"Action": _OBJECTS},), says=NO_LISTING),
    "minio-no-delete": Store(policy=(_ANY, _deny("s3:DeleteObject")), says=NO_DELETE),
    "minio-own-prefix": Store(
        policy=(_OWN, _LIST | {"Condition": {"StringLike": {"s3:prefix": [q.OWN_PREFIX + "*"]}}}),
        root=q.OWN_PREFIX + "run",
    ),
    "minio-own-prefix-lists-all": Store(policy=(_OWN, _LIST), root=q.OWN_PREFIX + "run"),
    "seaweedfs": Store(is_seaweedfs=True),
}


@contextlib.contextmanager
def reaching(store, endpoint):
    """The variables with which a program finds the server at `endpoint` to be that store."""
    variables = {"AWS_ENDPOINT_URL": endpoint, "AUTOPATCH_PETREL_OPTIONS": store.options}
    if store.policy:
        variables |= keys_for(store.policy, endpoint)
    with q.quirky_store(endpoint, store.quirks) if store.quirks else contextlib.nullcontext() as front:
        yield variables | ({"AWS_ENDPOINT_URL": front.endpoint} if front else {})


def keys_for(statements, endpoint):
    """Temporary keys of MinIO, as variables."""
    import boto3
    from botocore.config import Config

    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    sts = boto3.client("sts", endpoint_url=endpoint, region_name=REGION, config=Config(proxies={}), **keys)
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    given = sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test", Policy=policy)["Credentials"]
    return {
        "AWS_ACCESS_KEY_ID": given["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": given["SecretAccessKey"],
        "AWS_SESSION_TOKEN": given["SessionToken"],
    }
