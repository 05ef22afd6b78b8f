"""How the versions of mlflow differ."""

import sys


def has_one_default_store() -> str | None:
    if hasattr(sys.modules["mlflow.tracking._tracking_service.utils"], "_has_existing_mlruns_data"):
        return None
    return "this version of mlflow always defaults to ./mlruns"
