"""Load from a bucket under FakeTensorMode, and export into it. `mark` leaves a request for the test to find."""

import os
import shutil

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnxruntime
import safetensors.torch
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode

ROOT = os.environ["ROOT"]


def layer():
    return torch.nn.Linear(2048, 4096).eval()


def mark(name):
    os.path.exists(f"{ROOT}/mark-{name}")


def load_and_export():
    real = layer()
    torch.save(real.state_dict(), ROOT + "/w.pt")
    config = transformers.GPT2Config(vocab_size=64_000, n_embd=128, n_layer=1, n_head=2, tie_word_embeddings=False)
    transformers.GPT2LMHeadModel(config).save_pretrained("gpt", max_shard_size="40MB")
    shutil.copytree("gpt", ROOT + "/gpt")
    mark("loading")
    with FakeTensorMode():
        model = layer()
        model.load_state_dict(torch.load(ROOT + "/w.pt"))
        transformers.GPT2LMHeadModel.from_pretrained(ROOT + "/gpt")
        safetensors.torch.load_file(ROOT + "/gpt/model-00001-of-00002.safetensors")
    mark("loaded")
    x = torch.randn(1, 2048)
    program = torch.onnx.export(model, (x,), ROOT + "/m.onnx", verbose=False)

    (output,) = onnxruntime.InferenceSession(ROOT + "/m.onnx").run(None, {"input": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(output), real(x))
    torch.save(layer().state_dict(), ROOT + "/w.pt")
    try:
        program.save(ROOT + "/refused.onnx")
    except RuntimeError as error:
        print("w.pt has changed" in str(error))
