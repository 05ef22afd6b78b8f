"""Remote locations work wherever a path does."""

from autopatch.engine.feature import Feature

_MODULES = {
    # The engine itself imports much of the standard library, so none of it is waited for.
    "os": ["builtins", "os", "os_descriptors", "os_path", "fcntl", "filecmp", "glob", "pathlib", "shutil", "tempfile"],
    **{name: [name] for name in ("numpy", "safetensors", "sentencepiece", "tokenizers", "torch")},
    "transformers.utils.hub": ["transformers"],
    "transformers.tokenization_utils_tokenizers": ["transformers_tokenizers"],
}


def _check_settings() -> None:
    from autopatch.storage import workspace

    workspace.check_settings()


FEATURE = Feature(
    "petrel",
    "s3://, cluster:s3:// and petrel:// locations work wherever a path does",
    order=50,
    after_import={
        **{library: [f"{__name__}.{name}" for name in names] for library, names in _MODULES.items()},
        "torch._dynamo.trace_rules": ["autopatch.features.compiler"],
    },
    check_settings=_check_settings,
)
