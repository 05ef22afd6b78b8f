import pytest


@pytest.mark.parametrize(
    "code",
    [
        "x.device.type == 'cuda'",
        "'cuda' == next(model.parameters()).device.type",
        "x.device.type in ('cuda', 'xpu')",
        "KINDS = ['cuda']\ndef f(x): return x.device.type in KINDS",
        "x.device == torch.device('cuda:0')",
        "x.device == torch.device('cuda', rank)",
        "x.device == torch.device(f'cuda:{rank}')",
        "device = torch.device('cuda' if gpu else 'cpu')\nassert x.device == device",
        "str(x.device).startswith('cuda')",
        "'cuda' in str(x.device)",
        "f'{x.device}'.split(':')[0] == 'cuda'",
        "device = x.device\nkind = device.type\nif kind == 'cuda': pass",
        "device, dtype = x.device, x.dtype\ndevice.type == 'cuda'",
        "torch.device(x.device).type == 'cuda'",
        "accelerator.device.type == 'cuda'",
        "training_args.device.type == 'cuda'",
        "class A:\n def f(self): return self.device.type == 'cuda'\n def g(self, x): self.device = x.device",
        "match x.device.type:\n case 'cuda': pass",
        "(\n x\n .device\n .type\n == 'cuda'\n)",
    ],
)
def test_comparisons_that_stay_false(scan, code):
    assert [(each.kind, each.level, each.detail[:11]) for each in scan(code).findings] == [
        ("comparison", "problem", "stays false")
    ]


@pytest.mark.parametrize("code", ["x.device.type != 'cuda'", "'cuda' not in str(x.device)"])
def test_comparisons_that_stay_true(scan, code):
    assert [(each.subject, each.detail[:10]) for each in scan(code).findings] == [(code, "stays true")]


@pytest.mark.parametrize("code", ["def f(device): return device.type == 'cuda'", "self.device.type == 'cuda'"])
def test_a_device_from_elsewhere_is_a_note(scan, code):
    assert [each.level for each in scan(code).findings] == ["note"]


@pytest.mark.parametrize(
    "code",
    [
        "device = torch.device('cuda')\ndevice.type == 'cuda'\ndevice == torch.device('cuda')",
        "device = torch.device(args.device)\ndef f(): return device.type == 'cuda'",
        "device = 'cuda'\n'cuda' in device\ndevice.startswith('cuda')",
        "args.device == 'cuda' or 'cuda' in config.device or args.device.type == 'cuda'",
        "device = x.device\ndevice = torch.device('cuda')\ndevice.type == 'cuda'",
        "device = torch.device('cuda')\ndevice.type == 'cuda'\ndevice = x.device",
        "def f(x): device = x.device\ndef g():\n device = torch.device('cuda')\n return device.type == 'cuda'",
        "class A:\n def f(self): self.device = torch.device('cuda')\n def g(self): self.device.type == 'cuda'",
        "fabric.device.type == 'cuda'",
        "x.is_cuda and x.device == y.device and x.device.type == 'cpu'",
        "build.type == 'cuda'",
        "x.device.type in ('cuda', 'npu')",
        "x.device.type == 'cuda' or x.device.type == 'npu'",
        "if x.device.type == 'npu': pass\nelif x.device.type == 'cuda': pass",
        "a = b\nb = a\ndef f(): return a == 'cuda'",
    ],
)
def test_comparisons_that_hold(scan, code):
    assert scan(code).findings == []


@pytest.mark.parametrize(
    ("code", "start"),
    [
        ("torch.tensor([1], dtype=torch.float64, device='cuda')", "float64 on the device"),
        ("torch.zeros(\n 1,\n dtype=torch.double,\n).to(device)", "float64 on the device"),
        ("x.to(y.device, torch.float64)", "float64 on the device"),
        ("x = y.cuda()\nx.double()", "float64 on the device"),
        ("wide = torch.float64\ntorch.ones(1, dtype=wide, device=device)", "float64 on the device"),
        ("torch.cuda.DoubleTensor(1)", "float64 on the device"),
        ("x.double()", "float64 wherever"),
        ("x.sum(dtype=torch.float64)", "float64 wherever"),
        ("torch.set_default_dtype(torch.float64)", "makes float64 the default"),
        ("torch.zeros(1, dtype=torch.float64)", None),
        ("torch.zeros(1, dtype=torch.float64, device='cpu')", None),
        ("torch.arange(9, dtype=torch.float64).float().cuda()", None),
        ("x.cpu().double()", None),
        ("torch.from_numpy(a).double()", None),
        ("np.zeros(1, dtype=np.float64); np.double(1); x.dtype == torch.float64", None),
        ("x.to(torch.float32 if is_npu else torch.float64)", None),
    ],
)
def test_float64(scan, code, start):
    findings = scan(f"import torch\n{code}").findings
    assert [(each.kind, each.detail.startswith(start)) for each in findings] == ([("float64", True)] if start else [])
