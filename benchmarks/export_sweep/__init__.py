"""Whether the checks' verdicts on well-known architectures agree with an independent comparison at other sizes."""

import os

# Before torch is imported: a process with a pool of threads cannot be forked.
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "HF_HUB_OFFLINE": "1",
}
