"""Send PyTorch's own operator samples through the ONNX exporter, in stock and with onnx-fix."""

import os

# Before torch is imported: a process with a pool of threads cannot be forked.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
