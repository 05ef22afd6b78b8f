"""What a script could notice. Prints JSON: what it saw, and which of its weights lay in deleted files."""

import copy
import hashlib
import io
import json
import os
import resource
import zipfile
from pathlib import Path

import numpy
import safetensors.torch
import torch
import transformers
from torch import nn

seen, in_files = {}, {}


def digest(*tensors):
    return hashlib.sha256(b"".join(each.detach().float().numpy().tobytes() for each in tensors)).hexdigest()


def note_place(name, tensor):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, stop = (int(each, 16) for each in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < stop:
            in_files[name] = os.environ["AUTOPATCH_CACHE_DIR"] in line and line.endswith("(deleted)")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(600, 256)
        mixing = torch.randn(256, 512)
        self.mixing = nn.Parameter(mixing)
        mixing.mul_(0.05)  # through the alias
        self.back = nn.Linear(512, 256)
        self.head = nn.Linear(256, 600, bias=False)
        self.head.weight = self.words.weight
        self.register_buffer("positions", torch.randn(400, 256), persistent=False)
        self.turned = nn.Parameter(torch.randn(300, 256))

    def forward(self, ids):
        hidden = self.back((self.words(ids) + self.positions[: ids.shape[1]]) @ self.mixing)
        return self.head(hidden), hidden @ self.turned.T


def forked(model, label):
    """Each side writes after the fork, and must not see the other's write."""
    before = model.back.weight[0, :2].tolist()
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.read(reader, 1)
        model.back.weight.data[0, 0] = 7
        os._exit(model.back.weight[0, :2].tolist() != [7, before[1]])
    model.back.weight.data[0, 1] += 1
    os.write(writer, b"!")
    assert os.waitpid(child, 0)[1] == 0 and model.back.weight[0, 0] == before[0]
    seen[label] = digest(*model.parameters())


torch.manual_seed(0)
ids = torch.randint(600, (2, 5))
torch.save(Model().state_dict(), "a.pt")
on_disk = Path("a.pt").read_bytes()
state = torch.load("a.pt")
model, twin = Model().eval(), Model()
model.load_state_dict(state), twin.load_state_dict(state)
seen["random stream"] = digest(torch.rand(3))
seen["eager"] = digest(*model(ids))
for name, tensor in {
    "loaded": state["back.weight"],
    "buffer": model.positions,
    **dict(model.named_parameters()),
}.items():
    if tensor.ndim == 2:
        note_place(name, tensor)
assert model.head.weight is model.words.weight and state["head.weight"].data_ptr() == state["words.weight"].data_ptr()

torch.onnx.export(model, (ids,), "m.onnx", verbose=False)
seen["exported"] = [hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in ("m.onnx", "m.onnx.data")]

optimizer = torch.optim.SGD(model.parameters(), 0.1)
model(ids)[0].mean().backward()
optimizer.step()
state["mixing"].zero_()
seen["apart"] = [digest(*each) for each in (model.parameters(), twin.parameters(), state.values())]
assert len(set(seen["apart"])) == 3 and Path("a.pt").read_bytes() == on_disk

mapped = torch.load("a.pt", mmap=bool(os.environ.get("AUTOPATCH")))
torch.save(mapped, "a.pt")
Path("a.pt").write_bytes(b"")
seen["saved over"] = digest(*mapped.values())

half = copy.deepcopy(twin)
note_place("copied", half.back.weight)
note_place("cast", half.half().back.weight)
seen["cast"] = digest(*half.parameters())

safetensors.torch.save_file({"w": twin.back.weight, "b": twin.back.bias, "none": torch.ones(0, 2)}, "a.safetensors")
tensors = safetensors.torch.load_file("a.safetensors")
note_place("safetensors", tensors["w"])
with safetensors.safe_open("a.safetensors", "pt") as file:
    seen["safetensors"] = list(tensors), digest(*tensors.values(), file.get_slice("w")[2:4], file.get_slice("w")[:])
    seen["slices"] = [digest(file.get_slice(name)[index]) for name in "wb" for index in (slice(-3, 999), [1, 3], None)]
    child = os.fork()  # both read through one open file
    is_intact = all(torch.equal(file.get_tensor("w"), tensors["w"]) for _ in range(200))
    if not child:
        os._exit(not is_intact)
    assert os.waitpid(child, 0)[1] == 0 and is_intact

lent = torch.ones(512, 512)
borrowed = numpy.from_dlpack(lent)
nn.Module().register_buffer("lent", lent)
assert borrowed.ctypes.data == lent.data_ptr()


class Counter(nn.Module):
    def forward(self):
        self.count = self.count + 1


counter = Counter()
counter.register_buffer("count", torch.zeros(512, 512))
torch.compile(counter, backend="eager", fullgraph=True)()
seen["compiled"] = digest(counter.count)

config = transformers.GPT2Config(vocab_size=2000, n_embd=128, n_layer=1, n_head=2)
transformers.GPT2LMHeadModel(config).save_pretrained("gpt", max_shard_size="600KB")
for dtype in (torch.float32, torch.bfloat16):
    gpt = transformers.GPT2LMHeadModel.from_pretrained("gpt", dtype=dtype)
    note_place(f"pretrained {dtype}", gpt.lm_head.weight)
    seen[f"pretrained {dtype}"] = digest(gpt(ids).logits), gpt.lm_head.weight is gpt.transformer.wte.weight

torch.save(twin.state_dict(), "old.pt", _use_new_zipfile_serialization=False)
torch.save(twin.state_dict(), "new.pt")
with zipfile.ZipFile("new.pt") as plain, zipfile.ZipFile("packed.pt", "w", zipfile.ZIP_DEFLATED) as packed:
    for name in plain.namelist():
        packed.writestr(name, plain.read(name))
seen["other formats"] = [digest(*torch.load(name).values()) for name in ("old.pt", "packed.pt")]
for unmappable in ("old.pt", io.BytesIO(Path("new.pt").read_bytes())):
    try:
        torch.load(unmappable, mmap=True)
    except (RuntimeError, ValueError) as error:
        seen[type(error).__name__] = str(error)

resource.setrlimit(resource.RLIMIT_DATA, (2**40, resource.RLIM_INFINITY))
forked(model, "forked under a limit")
resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
forked(model, "forked")
forked(Model(), "forked again")
seen["after the forks"] = digest(*model(ids), torch.rand(3))
print(json.dumps([seen, in_files]))
