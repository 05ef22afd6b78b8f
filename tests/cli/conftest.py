import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import autopatch


@pytest.fixture
def cli(run):
    return lambda *arguments, **options: run(["-m", "autopatch"], *arguments, **options)


@pytest.fixture
def bare_python(run, toys):
    """An interpreter in which autopatch is on PYTHONPATH, laid out as `pip install --target` leaves it."""
    venv.create(run.folder / "venv", symlinks=True)
    site = Path(sysconfig.get_path("purelib"))
    old_packagings_needs = (*site.glob("pyparsing"), *site.glob("six.py"))
    needs = [each for name in ("wrapt", "packaging", "platformdirs", "tqdm") for each in site.glob(f"{name}*")]
    for source in (*needs, *site.glob("autopatch*.dist-info"), *old_packagings_needs):
        (toys.folder / source.name).symlink_to(source)
    (toys.folder / "autopatch").symlink_to(Path(autopatch.__file__).parent)
    shutil.copy(site / "autopatch.pth", toys.folder)
    return run.folder / "venv" / "bin" / Path(sys.executable).name


@pytest.fixture
def no_ml_libraries(toys):
    """They take seconds to import, and say nothing about storage."""
    hidden = ["torch", "transformers", "peft", "accelerate", "deepspeed", "datasets", "mmengine"]
    hidden += ["lightning", "lightning_fabric", "pytorch_lightning", "cv2", "pandas", "pyarrow", "tensorboard"]
    hidden += ["onnx", "onnx_ir", "onnxruntime", "onnxscript", "openvino"]
    toys.write("sitecustomize.py", f"import sys; sys.modules.update(dict.fromkeys({hidden}))")
