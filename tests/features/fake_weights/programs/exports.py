"""Scripts that load under FakeTensorMode. Each asserts what it needs."""

import contextlib
import copy
import os
import zipfile

import torch  # first: conda-forge's build needs its own libstdc++, and wheels load the system's

# isort: split
import onnxruntime
import safetensors.torch
import transformers
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

torch.manual_seed(0)
IDS = torch.tensor([[1, 5, 9, 2]])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(300, 256, padding_idx=0)
        self.fused = nn.Linear(256, 512)
        self.turned = nn.Parameter(torch.randn(400, 256))
        self.norm = nn.BatchNorm1d(4)
        self.head = nn.Linear(256, 300, bias=False)
        self.head.weight = self.words.weight
        table = torch.zeros(8, 256)
        table[:, 0::2] = torch.sin(torch.arange(8.0)[:, None] * torch.linspace(0, 1, 128))
        self.register_buffer("table", table, persistent=False)
        self.register_buffer("scale", torch.tensor([0.5]), persistent=False)
        self.rate = torch.linspace(0, 3, 4)[2].item()

    def forward(self, ids):
        hidden = self.norm(self.words(ids) + self.table[: ids.shape[1]]) * self.scale
        return self.head(hidden), self.fused(hidden) * self.rate, hidden @ self.turned.T


def run(path, *inputs):
    session = onnxruntime.InferenceSession(path)
    feeds = {each.name: data.numpy() for each, data in zip(session.get_inputs(), inputs, strict=True)}
    return [torch.from_numpy(each) for each in session.run(None, feeds)]


@contextlib.contextmanager
def raises(*parts):
    try:
        yield
    except RuntimeError as error:
        assert all(part in str(error) for part in parts), error
    else:
        raise AssertionError(f"nothing was raised for {parts}")


def through_renames_casts_and_ties():
    state = Model().state_dict()
    state["norm.running_var"] += 1
    first, second = state.pop("fused.weight").chunk(2)
    safetensors.torch.save_file({"q": first.bfloat16(), "k": second.T.contiguous()}, "parts.safetensors")
    torch.save({"model": {f"module.{name}": tensor for name, tensor in state.items()}}, "plain.pt")
    with zipfile.ZipFile("plain.pt") as plain, zipfile.ZipFile("packed.pt", "w", zipfile.ZIP_DEFLATED) as packed:
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))

    def load(path):
        state = {name.removeprefix("module."): each for name, each in torch.load(path)["model"].items()}
        state["words.weight"].mul_(0.5)  # and so its tied twin, which is loaded after it
        model = Model().eval()
        model.load_state_dict(state, strict=False)
        with torch.no_grad(), safetensors.safe_open("parts.safetensors", "pt") as file:
            model.fused.weight[:256] = safetensors.torch.load_file("parts.safetensors")["q"]
            model.fused.weight[256:].copy_(file.get_slice("k")[:, :].T)
        return model.half().float()

    for path in ("plain.pt", "packed.pt"):
        with FakeTensorMode():
            model = load(path)
            assert all(isinstance(each, FakeTensor) for each in model.state_dict().values())
            torch.onnx.export(model, (torch.zeros(1, 4, dtype=torch.long),), "m.onnx", verbose=False)
        torch.testing.assert_close(run("m.onnx", IDS), list(load(path)(IDS)), rtol=1e-4, atol=1e-3)


def changed_after_loading():
    """`tolist` replays a fake tensor as the save does."""
    layers = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2))
    a, given = torch.randn(2, 2), torch.randn(2)
    torch.save({"a": a, "row": a[1], "b": torch.randn(2, 2), "x": torch.randn(3, 2, 2), **layers.state_dict()}, "w.pt")

    def results(convert):
        state = torch.load("w.pt")
        a, _, b, x = (state[name] for name in ("a", "row", "b", "x"))
        twin = copy.deepcopy(state)
        twin["row"].mul_(3)
        torch._foreach_mul_([a, b], 2.0)
        a.add_(b)
        yield from (a, twin["a"], torch.add(a, b, out=torch.zeros(0)), nn.init.eye_(torch.empty(2, 2)))

        with torch.device("meta"):
            model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2))
        model.load_state_dict(state, strict=False, assign=True)
        with torch.inference_mode():
            model(x)
            nn.functional.dropout(b, training=False).add_(1)
        yield from (b, model[1].running_var, nn.utils.fuse_conv_bn_eval(*model.eval()).weight)

        yield convert(given).mul_(2)
        yield convert(given)
        torch.set_default_dtype(torch.float64)
        thirds = torch.arange(3) / 3
        torch.set_default_dtype(torch.float32)
        yield thirds

    with FakeTensorMode() as mode:
        fakes = list(results(mode.from_tensor))
    replayed = [each.tolist() for each in fakes]
    expected = [each.tolist() for each in list(results(lambda tensor: tensor))]
    assert replayed == expected, (replayed, expected)


def missing_and_changed_weights():
    real = nn.Sequential(nn.Linear(300, 300), nn.LayerNorm(300), nn.Linear(300, 300)).eval()
    torch.save(real.state_dict(), "w.pt")
    with FakeTensorMode():
        model, x = (
            nn.Sequential(nn.Linear(300, 300), nn.LayerNorm(300), nn.Linear(300, 300)).eval(),
            torch.empty(1, 300),
        )
        state = torch.load("w.pt")
        model[2].weight.data[:299] = state.pop("2.weight")[:299]
        model.load_state_dict({name: state[name] for name in ("0.weight", "1.bias", "2.bias")}, strict=False)
    program = torch.onnx.export(model, (x,), verbose=False)
    gaps = "'0.bias' was initialised at random and never loaded\n", "'1.weight' was never loaded", "'2.weight' was init"
    with raises(*gaps):
        program.save("refused.onnx")
    with raises("'0.bias'"):
        program.model_proto.SerializeToString()
    program.save("graph.onnx", include_initializers=False)

    program.apply_weights({name: real.state_dict()[name] for name in ("0.bias", "1.weight", "2.weight")})
    program.save("m.onnx", external_data=True)
    x = torch.randn(1, 300)
    torch.testing.assert_close(run("m.onnx", x)[0], real(x))

    torch.save(real.state_dict(), "w.pt")
    with raises("'0.weight' cannot be filled in", "w.pt has changed"):
        program.save("refused.onnx")
    os.remove("w.pt")
    with raises("w.pt is gone"):
        program.save("refused.onnx")
    assert not [name for name in os.listdir() if "refused" in name]


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids):
        return self.model(ids, use_cache=False).logits


def pretrained(folder, **options):
    with FakeTensorMode():
        model = Logits(transformers.AutoModelForCausalLM.from_pretrained(folder, **options)).eval()
    assert all(isinstance(each, FakeTensor) for each in (*model.parameters(), *model.buffers()))
    torch.onnx.export(model, (IDS,), "m.onnx", verbose=False)
    real = Logits(transformers.AutoModelForCausalLM.from_pretrained(folder, **options))
    torch.testing.assert_close(run("m.onnx", IDS)[0], real(IDS), rtol=1e-4, atol=1e-4)


def distilgpt2():
    pretrained("distilbert/distilgpt2")


def gpt2():
    config = transformers.GPT2Config(vocab_size=100, n_embd=32, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).save_pretrained("gpt2")
    pretrained("gpt2")


def sharded_llama():
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=100, num_hidden_layers=1, **sizes))
    model.bfloat16().save_pretrained("llama", max_shard_size="10KB")
    pretrained("llama", dtype=torch.float32)


def symbolic_trace():
    table = torch.randn(4, 6)
    traced = torch.fx.symbolic_trace(lambda x: x + table[:, : x.size(1)] + table[0, 0])
    x = torch.randn(4, 3)
    assert torch.equal(traced(x), x + table[:, :3] + table[0, 0])
    assert "__getitem__" not in vars(torch.Tensor)
