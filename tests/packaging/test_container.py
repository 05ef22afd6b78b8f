"""The lines of docs/install.md, in an environment like an Ascend image: built with no driver, and then run with one."""

import pytest

from tests.rigs import cann
from tests.rigs.images import OLD_S3, USE_S3FS, Image, job_variables
from tests.rigs.petreloss import write_conf
from tests.rigs.versions import needs

pytestmark = [pytest.mark.slow, needs("torch==2.7.1")]

S3_PACKAGES = {"autopatch", "s3fs", "fsspec", "aiobotocore", "boto3", "botocore", "s3transfer", "urllib3", "wrapt"}
JOB = """
    import sys, torch, transformers

    model = transformers.GPT2Model(transformers.GPT2Config(n_layer=1, n_head=1, n_embd=8, vocab_size=16))
    model.save_pretrained(f"{sys.argv[1]}/model")
    torch.save(torch.arange(4.0).cuda(), f"{sys.argv[1]}/last.pt")
    loaded = torch.load(f"{sys.argv[1]}/last.pt")
    print(torch.cuda.device_count(), loaded.device, loaded.cpu().tolist())
"""


def test_the_image_builds_and_its_job_runs(run, bucket, tmp_path):
    image = Image(tmp_path, run, *OLD_S3)
    image.borrow_libraries()
    before = image.versions()

    built = image.build(cann.without_cann())
    assert built.returncode == 0 and "torch_npu is not checked without Ascend's driver" in built.stdout, built.stdout
    assert image.versions() == before  # autopatch is among the borrowed packages
    complaints = image.shell("python -m pip check").stdout.splitlines()
    assert complaints and [line for line in complaints if line.split()[0] in S3_PACKAGES] == []
    run(USE_S3FS, f"{bucket.url}/file", python=image.python)

    mounted = {
        "AUTOPATCH_CACHE_DIR": run.cache,
        "AUTOPATCH_PETREL_CONF": write_conf(run.folder / "petreloss.conf", bucket.endpoint),
    }
    assert job_variables().keys() - mounted.keys() == {"AUTOPATCH", "AUTOPATCH_STRICT"}
    job = run(JOB, f"{bucket.url}/run", env=job_variables() | mounted | cann.with_cann(2), python=image.python)
    assert job.stdout.endswith("2 npu:0 [0.0, 1.0, 2.0, 3.0]\n")
    assert bucket.files() == ["file", "run/last.pt", "run/model/config.json", "run/model/model.safetensors"]

    image.install_plainly()
    assert image.versions() == before
