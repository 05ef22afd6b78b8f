"""Convert a language model in bfloat16 and save it: openvino_llm.py convert|float|compare MODEL FOLDER."""

import sys

import openvino as ov
import torch
import transformers

step, name, folder = sys.argv[1:]
ids = torch.arange(1, 17)[None] * 5
example = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16, use_cache=False)

if step == "compare":
    compiled = ov.compile_model(f"{folder}/convert.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    ids = ids[:, 3:] + 1  # not the example
    logits = compiled([ids.numpy(), torch.ones_like(ids).numpy()])[0]
    print("RESULT", (torch.from_numpy(logits) - model.float()(ids).logits).abs().max().item())
else:
    converted = ov.convert_model(model.float() if step == "float" else model, example_input=example)
    ov.save_model(converted, f"{folder}/{step}.xml", **{"compress_to_fp16": False} if step == "float" else {})
