"""Export a model with dynamic axes, and print the seconds that this took. Arguments: MODEL EXPORTER FOLDER"""

import sys
import time

import torch
import transformers as hf

name, exporter, folder = sys.argv[1:]
sys.stderr = sys.stdout  # the verdict is part of the result


class Text(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = hf.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask, use_cache=False).logits


class Image(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
        self.model = hf.ResNetForImageClassification(hf.ResNetConfig(**sizes))

    def forward(self, images):
        return self.model(images).logits


torch.manual_seed(0)
if name == "distilgpt2":
    model, example, axes = Text(), (torch.randint(50000, (2, 64)), torch.ones(2, 64).long()), {0: "batch", 1: "length"}
elif name == "ResNet-18":
    model, example, axes = Image(), (torch.randn(1, 3, 224, 224),), {0: "batch", 2: "height", 3: "width"}
else:  # 1 GiB of weights, and a bound that no machine could hold
    model = torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(16)))
    example, axes = (torch.randn(2, 4096),), {0: torch.export.Dim("batch", max=10**9)}
model.eval()

started = time.perf_counter()
if exporter == "openvino":
    import openvino

    openvino.convert_model(model, example_input=example)
elif exporter == "dynamo":
    torch.onnx.export(model, example, f"{folder}/m.onnx", dynamic_shapes=[axes] * len(example), verbose=False)
else:
    names = ["first", "mask"][: len(example)]
    options = {"input_names": names, "dynamic_axes": dict.fromkeys(names, axes), "dynamo": False}
    torch.onnx.export(model, example, f"{folder}/m.onnx", **options)
print("RESULT", time.perf_counter() - started)
