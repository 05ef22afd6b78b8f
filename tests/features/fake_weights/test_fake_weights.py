import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
SCRIPTS = Path(__file__).with_name("scripts.py")


def test_fake_models_export_with_their_real_weights(run):
    names = "through_renames_casts_and_ties", "changed_after_loading", "missing_and_changed_weights", "symbolic_trace"
    run(SCRIPTS, *names, features="fake-weights", env={"AUTOPATCH_STRICT": 1})
    assert run(SCRIPTS, *names).stdout.splitlines() == [f"failed: {name}" for name in names]


def test_pretrained_models_export_and_are_checked(run):
    stderr = run(SCRIPTS, "gpt2", "sharded_llama", features="onnx,lowmem", env={"AUTOPATCH_STRICT": 1}).stderr
    assert len(re.findall(r"Logits: (\d+) of \1 operators passed; optimizer passed; whole model passed\n", stderr)) == 2


def test_forked_workers_read_their_own_weights_at_the_same_time(petrel, bucket):
    code = """
        import multiprocessing, safetensors.torch, torch
        from torch._subclasses.fake_tensor import FakeTensorMode

        real = {str(number): torch.full([50_000], float(number)) for number in range(8)}
        loaders = {"w.pt": torch.load, "w.st": safetensors.torch.load_file, ROOT + "/w.pt": torch.load}
        torch.save(real, "w.pt"), torch.save(real, ROOT + "/w.pt"), safetensors.torch.save_file(real, "w.st")
        with FakeTensorMode() as mode:
            loaded = [load(path) for path, load in loaders.items()]

        def values(name):
            with mode:
                return {each[name].mean().item() for each in loaded for _ in range(40)}

        values("0")  # so that the workers inherit files that are in use
        with multiprocessing.get_context("fork").Pool(4) as pool:
            print(*pool.map(values, real))
    """
    assert petrel(code, features="petrel,fake-weights").stdout.split() == [f"{{{number}.0}}" for number in range(8)]
    assert bucket.keys() == ["w.pt"]


def test_from_a_bucket_only_the_headers_are_read_until_the_save(petrel, bucket, proxy):
    code = """
        import safetensors.torch, torch, transformers
        from torch._subclasses.fake_tensor import FakeTensorMode

        def layer():
            return torch.nn.Linear(2048, 4096).eval()

        def mark(name):
            os.path.exists(f"{ROOT}/mark-{name}")

        real = layer()
        torch.save(real.state_dict(), ROOT + "/w.pt")
        config = transformers.GPT2Config(vocab_size=64_000, n_embd=128, n_layer=1, n_head=2, tie_word_embeddings=False)
        transformers.GPT2LMHeadModel(config).save_pretrained("gpt", max_shard_size="40MB")
        __import__("shutil").copytree("gpt", ROOT + "/gpt")
        mark("loading")
        with FakeTensorMode():
            model = layer()
            model.load_state_dict(torch.load(ROOT + "/w.pt"))
            transformers.GPT2LMHeadModel.from_pretrained(ROOT + "/gpt")
            safetensors.torch.load_file(ROOT + "/gpt/model-00001-of-00002.safetensors")
        mark("loaded")
        x = torch.randn(1, 2048)
        program = torch.onnx.export(model, (x,), ROOT + "/m.onnx", verbose=False)

        import onnxruntime
        (output,) = onnxruntime.InferenceSession(ROOT + "/m.onnx").run(None, {"input": x.numpy()})
        torch.testing.assert_close(torch.from_numpy(output), real(x))
        torch.save(layer().state_dict(), ROOT + "/w.pt")
        try:
            program.save(ROOT + "/refused.onnx")
        except RuntimeError as error:
            print("w.pt has changed" in str(error))
    """
    assert petrel(code, features="petrel,fake-weights").stdout.splitlines()[-1] == "True"
    start, stop = (
        next(n for n, each in enumerate(proxy.requests) if mark in each.key) for mark in ("loading", "loaded")
    )
    proxy.requests[:] = proxy.requests[start:stop]
    assert proxy.bytes_fetched() < 10 * 2**20  # of 97 MiB
    assert [name for name in bucket.files() if "onnx" in name] == ["m.onnx", "m.onnx.data"]
