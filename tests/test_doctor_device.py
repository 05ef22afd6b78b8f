"""`doctor --device` needs torch, which the tests in tests/cli do without."""

import json
import os

import pytest

from tests.rigs.cann import CPU_KERNELS, with_cann
from tests.rigs.npu_device import with_simulated_npu

pytestmark = [pytest.mark.slow, pytest.mark.quick_imports]

DOCTOR = ["-m", "autopatch", "doctor", "--device"]

FUSED = {
    "transformer": "npu_fusion_attention",
    "attention": "npu_fusion_attention",
    "packed attention": "npu_fusion_attention",
    "rms norm": "npu_rms_norm",
    "rotary embedding": "npu_rotary_mul",
    "swiglu": "npu_swiglu",
}

SABOTAGE = """
import os, time, torch

def load():
    print("[chatter from a driver]")
    matmul = torch.Tensor.__matmul__
    torch.Tensor.__matmul__ = lambda a, b: matmul(a, b) * (1.1 if a.is_npu and a.shape == (64, 128) else 1)
    torch.nn.Conv2d.forward = lambda *_: os.write(2, b"kernel fault") and os.kill(os.getpid(), 9)
    torch.nn.TransformerEncoderLayer.forward = lambda *_: time.sleep(600)
"""


def device_findings(result):
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return {each["name"]: (each["level"], each["detail"]) for each in report["findings"] if each["section"] == "device"}


def problems(findings):
    return {name: detail for name, (level, detail) in findings.items() if level == "problem"}


def with_backend(toys, rig, source, *paths):
    """The rig, on which `import torch` also calls the source's `load`."""
    toys.write("extra.py", source)
    toys.distribution("extra", "1")
    toys.write("extra-1.dist-info/entry_points.txt", "[torch.backends]\nextra = extra:load\n")
    return rig | {"PYTHONPATH": os.pathsep.join(map(str, [rig["PYTHONPATH"], toys.folder, *paths]))}


def test_every_check_passes_on_the_cpu_and_says_what_it_did(run):
    rows = [" ".join(line.split()) for line in run(DOCTOR, "--verbose", features="npu,cpu").stdout.splitlines()]
    assert "note target the CPU, for want of an NPU: torch did not load torch_npu" in rows
    assert "ok training eight steps of AdamW give the CPU's losses" in rows
    assert rows[-3].startswith("ok swiglu") and rows[-1] == "No problem found."
    assert not list(run.cwd.iterdir())


def test_the_summary_names_the_target_and_the_checks_that_failed(run):
    lines = run(DOCTOR, features="cpu,-cpu.tensor-cuda", check=False).stdout.splitlines()
    assert lines[0].startswith("Problem: ") and any("matrix product" in line for line in lines[:4])
    assert any(line.startswith("Device        target: the CPU; also ok: ") for line in lines)


def test_the_cpu_does_not_pass_for_a_missing_npu(run):
    findings = device_findings(run(DOCTOR, "--json", check=False))
    assert list(findings) == ["target"] and problems(findings)["target"].startswith("found no NPU")


def test_the_checks_fail_without_the_translation(run):
    found = problems(device_findings(run(DOCTOR, "--json", features="cpu,-cpu.tensor-cuda", check=False)))
    assert "a.cuda() @ b.cuda()" in found["matrix product"] and "training" not in found


def test_on_the_real_torch_npu_only_ascends_own_attention_is_missing(run, toys):
    source = "def load():\n    import cpu_kernels\n    cpu_kernels.CpuKernels().__enter__()"
    findings = device_findings(
        run(DOCTOR, "--json", env=with_backend(toys, with_cann(2), source, CPU_KERNELS), check=False)
    )
    assert findings["target"][1].startswith("2 x Ascend910B1 (NPU)")
    found = problems(findings)
    assert list(found) == list(FUSED) and len(findings) == 19
    assert all(kernel in found[name] for name, kernel in FUSED.items()), found


def test_on_the_simulated_npu_it_outlives_a_wrong_result_a_crash_and_a_hang(run, toys):
    env = with_backend(toys, with_simulated_npu(), SABOTAGE)
    findings = device_findings(run(DOCTOR, "--json", "--timeout", 20, env=env, check=False))
    found = problems(findings)
    assert found.pop("matrix product").startswith("WrongResult: the product differs from the CPU's by")
    assert found.pop("convolution") == "Python ended (Killed): kernel fault"
    assert found.pop("transformer") == "no answer within 20 s"
    assert list(found) == ["collective"] and len(findings) == 19  # the simulated device has no HCCL


@pytest.mark.parametrize("seconds", ["0", "nan", "soon"])
def test_a_bad_timeout_is_refused(run, seconds):
    result = run(DOCTOR, "--timeout", seconds, check=False)
    assert result.returncode == 2 and "--timeout" in result.stderr
