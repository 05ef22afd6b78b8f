"""CUDA-style use of transformers and accelerate. `first` and `second` are where `cuda:0` and `cuda:1` are."""

import accelerate
import torch
import transformers
from tokenizers import Tokenizer, models
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, Trainer, TrainingArguments

import autopatch

HALF = torch.float16 if torch.__version__ >= "2.3" else torch.bfloat16  # as the CPU has it
TOKENS = torch.arange(8).view(2, 4)
DATA = [{"input_ids": row, "labels": row} for row in torch.arange(32).view(8, 4) % 8]


def tiny_model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 8, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 1}
    others = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop", "bos_token_id", "eos_token_id"], 0)
    return GPT2LMHeadModel(GPT2Config(**sizes, **others, tie_word_embeddings=False))


def places(model):
    return {str(each.device) for each in model.parameters()}


def device_maps(first, second):
    want = tiny_model()(TOKENS).logits
    tiny_model().save_pretrained("cuda_model")

    def check(model, *devices):
        assert places(model) == set(devices), places(model)
        torch.testing.assert_close(model(TOKENS.to(model.device)).logits.cpu(), want)

    def load(**options):
        return GPT2LMHeadModel.from_pretrained("cuda_model", **options)

    for device_map in ("cuda:1", 1, torch.device("cuda", 1), {"": 1}, {"": "cuda:1"}):
        check(load(device_map=device_map), second)
    check(load(device_map="cuda"), first)
    check(load(device_map="sequential"), first)
    check(load(device_map="auto", max_memory={1: "1GiB", "cpu": 0}), second)
    split = {"transformer": 0, "lm_head": "cuda:1"}
    check(load(device_map=split), first, second)
    check(load(device_map={"transformer": "cuda:1", "lm_head": "disk"}, offload_folder="offload"), second, "meta")
    with torch.device("cuda:1"):
        model = load()
    check(model, second)

    check(accelerate.dispatch_model(tiny_model(), split), first, second)
    for options in ({"device_map": {"": "cuda:1"}}, {"device_map": "sequential", "max_memory": {1: "1GiB"}}):
        with accelerate.init_empty_weights():
            empty = tiny_model()
        check(accelerate.load_checkpoint_and_dispatch(empty, "cuda_model", **options), second)


def pipelines(second):
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.WordLevel({"a": 0}, unk_token="a")))
    for device, want in (("cuda:1", second), (1, second), (torch.device("cuda:1"), second), (-1, "cpu")):
        pipe = transformers.pipeline("feature-extraction", tiny_model().transformer, tokenizer=tokenizer, device=device)
        assert places(pipe.model) == {want} == {str(pipe.device)}, device
        assert len(pipe("a")[0][0]) == 8


def trainer_for(model, **flags):
    arguments = TrainingArguments("run", max_steps=2, save_steps=1, disable_tqdm=True, **flags)
    return Trainer(model, arguments, train_dataset=DATA)


def mixed_precision(first):
    for flag, dtype in (("tf32", torch.float32), ("bf16", torch.bfloat16), ("fp16", HALF)):
        for checkpoint in (None, "run/checkpoint-1"):
            model, seen = tiny_model(), set()
            model.lm_head.register_forward_hook(lambda _, __, out, seen=seen: seen.add((str(out.device), out.dtype)))
            trainer = trainer_for(model, **{flag: True})
            trainer.train(checkpoint)
            assert seen == {(first, dtype)}, (flag, seen)
            assert getattr(trainer.args, flag) and (trainer.accelerator.scaler is not None) == (flag == "fp16")


def until_disabled(name, *devices):
    globals()[name](*devices)
    autopatch.disable()
    try:
        globals()[name](*devices)
    except (AssertionError, RuntimeError, ValueError) as error:
        print("off:", error)
