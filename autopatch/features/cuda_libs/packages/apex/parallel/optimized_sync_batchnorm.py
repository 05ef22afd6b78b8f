"""The real package has two implementations, and programs name either."""

from .sync_batchnorm import SyncBatchNorm

__all__ = ["SyncBatchNorm"]
