import json
import re

import pytest

from tests.rigs.bucket import Bucket
from tests.rigs.cases import Program
from tests.rigs.empty_hub import empty_hub
from tests.rigs.petreloss import write_conf
from tests.rigs.runner import Runner

PROGRAM = Program(__file__, "programs/hub.py")


@pytest.fixture(scope="module")
def played(s3_server, tmp_path_factory):
    run, bucket = Runner(tmp_path_factory.mktemp("hub")), Bucket(s3_server.endpoint)
    run.env |= s3_server.environment()
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    env = {"AUTOPATCH_PETREL_HUB": f"lab:{bucket.url}/hub/", "AUTOPATCH_STRICT": 1}
    with empty_hub() as hub:
        run.env |= hub.environment
        done = run(PROGRAM.file, features="petrel", env=env)
    return run, bucket, hub.asked, done


@pytest.mark.slow
@pytest.mark.parametrize("case", PROGRAM.checks, ids=str)
def test_loading_by_name(played, case):
    *_, done = played
    failure = json.loads(done.stdout.splitlines()[-1])[case.function]
    assert failure is None, failure


@pytest.mark.slow
def test_only_a_miss_asks_the_hub(played):
    run, bucket, hub_requests, done = played
    assert hub_requests[0] == "/misses-follow"
    assert re.findall(r"autopatch: (.*)", done.stderr) == [
        f"warning: {name} is not in lab:{bucket.url}/hub (AUTOPATCH_PETREL_HUB); trying the Hugging Face Hub"
        for name in ("org/base@v2", "org/bas")
    ]
    assert b'"base_model_name_or_path": "org/base"' in bucket.get("hub/org/lora/adapter_config.json")
    assert sorted(path.name for path in run.cwd.iterdir()) == ["saved", "vocab.json"]


@pytest.mark.slow
@pytest.mark.quick_imports
def test_enabling_after_the_import(petrel, bucket):
    bucket.put("hub/org/base/config.json", b'{"model_type": "gpt2", "n_layer": 3}')
    code = """
        import autopatch
        from transformers import AutoConfig

        autopatch.enable("petrel")
        assert AutoConfig.from_pretrained("org/base").n_layer == 3
    """
    petrel(code, features=None, env={"AUTOPATCH_PETREL_HUB": f"{bucket.url}/hub", "AUTOPATCH_STRICT": 1})


@pytest.mark.parametrize("value", ["/data/models", "s3://", "https://127.0.0.1/models"])
def test_a_bad_value_is_reported_at_start_up(value, run):
    done = run("print('ran')", features="petrel", env={"AUTOPATCH_PETREL_HUB": value})
    assert f"AUTOPATCH_PETREL_HUB={value!r} is not understood; use a location such as" in done.stderr

    env = {"AUTOPATCH_PETREL_HUB": value, "AUTOPATCH_STRICT": 1}
    strict = run("print('ran')", features="petrel", env=env, check=False)
    assert (strict.returncode, strict.stdout) == (1, "")
