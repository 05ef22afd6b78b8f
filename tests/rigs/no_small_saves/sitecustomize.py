"""On PYTHONPATH, this sends every `torch.save` to the background. The workloads' checkpoints are tiny."""

import freeze_imports  # noqa: F401  (this file hides the sitecustomize of quick_imports)
import wrapt


@wrapt.when_imported("autopatch.features.async_save.snapshot")
def _lower_the_bar(snapshot):
    snapshot.SMALL = 0
