import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rigs.bucket import Bucket
from tests.rigs.cases import Program
from tests.rigs.petreloss import write_conf
from tests.rigs.runner import Runner

PROGRAM = Program(__file__, "programs/hub.py")


@contextlib.contextmanager
def empty_hub(run):
    """What `run`'s processes ask of an empty Hub on loopback. Offline mode would hide that they ask."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(200 if self.path == "/misses-follow" else 404)

        do_HEAD = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        yield asked
        server.shutdown()


@pytest.fixture(scope="module")
def played(s3_server, tmp_path_factory):
    run, bucket = Runner(tmp_path_factory.mktemp("hub")), Bucket(s3_server.endpoint)
    run.env |= s3_server.environment()
    write_conf(run.home / "petreloss.conf", bucket.endpoint)
    env = {"AUTOPATCH_PETREL_HUB": f"lab:{bucket.url}/hub/", "AUTOPATCH_STRICT": 1}
    with empty_hub(run) as hub_requests:
        done = run(PROGRAM.file, features="petrel", env=env)
    return run, bucket, hub_requests, done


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
