"""mlflow chooses a store by a URI's scheme. Those for a disk work in a bucket, so a location is given no scheme."""

import os
import tempfile
from typing import Any
from urllib.parse import urlparse

from autopatch.compat.mlflow import has_one_default_store
from autopatch.engine.patch import Function, patch
from autopatch.storage.location import locate_bucket
from autopatch.storage.schemes import SCHEMES


def _is_bucket_uri(uri: Any) -> bool:
    """Not `sqlite:///s3://...`, nor the `file:s3://...` of Lightning, which mlflow takes for paths by itself."""
    if not isinstance(uri, str) or not (location := locate_bucket(uri)):
        return False
    if location.scheme == "r2" and "@" in location.bucket:  # mlflow's own form, which names the server
        return False
    return (scheme := urlparse(uri).scheme) not in ("", "file") and scheme in (*SCHEMES, location.cluster.lower())


@patch("mlflow.tracking.registry:get_uri_scheme")
def mlflow_store(original: Function, /, uri_or_path: Any) -> Any:
    """Accept a location as mlflow's tracking or registry URI, for its file store.

    Why: it has no store for such a scheme.
    """
    return "" if _is_bucket_uri(uri_or_path) else original(uri_or_path)


@patch("mlflow.store.artifact.artifact_repository_registry:get_uri_scheme")
def mlflow_artifacts(original: Function, /, uri_or_path: Any) -> Any:
    """Reach mlflow's artifacts with our configuration, unless an `MLFLOW_S3_*` variable is meant for its own client.

    Why: that client knows one spelling, and no `petreloss.conf`.
    """
    scheme = original(uri_or_path)
    has_own_client = scheme == "s3" and any(os.environ[name] for name in os.environ if name.startswith("MLFLOW_S3_"))
    return "" if _is_bucket_uri(uri_or_path) and not has_own_client else scheme


@patch("mlflow.store.artifact.local_artifact_repo:LocalArtifactRepository.download_artifacts")
def mlflow_download(download: Function, self: Any, /, artifact_path: Any, dst_path: Any = None) -> Any:
    """Download remote artifacts to a temporary folder if no other is named, as mlflow's S3 client does.

    Why: its repository for disks would return the location, and a model's loader may be native code.
    """
    if not dst_path and locate_bucket(self.artifact_dir):
        dst_path = tempfile.mkdtemp()
    return download(self, artifact_path, dst_path)


@patch("mlflow.tracking._tracking_service.utils:_has_existing_mlruns_data", unless=has_one_default_store)
def mlflow_default_store(original: Function, /) -> Any:
    """Raise if a remote `./mlruns` cannot be reached.

    Why: mlflow would take it for empty, and start a database in its place.
    """
    os.path.exists("mlruns")  # raises on an outage
    return original()
