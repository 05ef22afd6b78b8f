"""Programs that ask transformers about CUDA, and for flash attention."""

import copy

import accelerate
import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM

SIZES = {"vocab_size": 16, "hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 2, "head_dim": 8}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.5}
PACKS = transformers.__version__ >= "4.44"  # before, flash attention takes packed sequences for one
TOKENS = torch.arange(3, 15).view(1, 12)


def check_questions():
    utils = transformers.utils
    assert utils.is_torch_cuda_available() and utils.import_utils.is_torch_cuda_available()
    assert utils.is_torch_bf16_gpu_available() and utils.is_torch_bf16_available_on_device("cuda")
    assert accelerate.utils.is_cuda_available() and not utils.is_flash_attn_2_available()
    assert transformers.TrainingArguments("run").device.type != "cuda"


def both(name, **settings):
    """The model as the program asks for it, and with transformers' plain formula."""
    torch.manual_seed(0)
    config = getattr(transformers, f"{name}Config")(**SIZES, **HEADS, **settings)
    AutoModelForCausalLM.from_config(config).save_pretrained("model")
    load = AutoModelForCausalLM.from_pretrained
    return [load("model", attn_implementation=each).cuda() for each in ("flash_attention_2", "eager")]


def check_a_window():
    flash, plain = both("Mistral", sliding_window=3)
    torch.testing.assert_close(flash(TOKENS.cuda()).logits, plain(TOKENS.cuda()).logits, atol=1e-4, rtol=1e-4)
    print(flash.config._attn_implementation)


def check_a_soft_cap():
    if hasattr(transformers, "Gemma2Config"):
        flash, plain = both("Gemma2", attn_logit_softcapping=0.1, query_pre_attn_scalar=1)
        torch.testing.assert_close(flash(TOKENS.cuda()).logits, plain(TOKENS.cuda()).logits, atol=1e-4, rtol=1e-4)
        print(flash.config._attn_implementation)


def check_packed_sequences():
    if not PACKS:
        return
    flash, plain = both("Llama")
    tokens, positions = TOKENS.cuda(), torch.tensor([[*range(5), *range(7)]]).cuda()
    if transformers.__version__ < "4.54":
        with pytest.raises(RuntimeError, match="cannot run LlamaForCausalLM on packed sequences"):
            flash(tokens, position_ids=positions)
        return print(flash.config._attn_implementation)
    want = torch.cat([plain(each).logits for each in tokens.split([5, 7], dim=1)], dim=1)
    reference = type(flash)(copy.deepcopy(flash.config)).cuda()
    reference.load_state_dict(flash.state_dict())
    for found in (
        flash(tokens, position_ids=positions),
        flash.forward(tokens, position_ids=positions),  # as peft calls it
        flash(tokens, torch.ones_like(tokens), positions),
        reference(tokens, position_ids=positions),
    ):
        torch.testing.assert_close(found.logits, want, atol=1e-4, rtol=1e-4)
    for packing in ({"cu_seq_lens_q": torch.tensor([0, 5, 12])}, {"position_ids": positions, "past_key_values": ()}):
        with pytest.raises(RuntimeError, match="on packed sequences"):
            flash(tokens, **packing)
    options = {"max_new_tokens": 3, "do_sample": False, "pad_token_id": 0}
    assert flash.generate(tokens, **options).tolist() == plain.generate(tokens, **options).tolist()
    print(flash.config._attn_implementation)


def check_a_model_that_cannot_mask_packed_sequences():
    if not PACKS:
        return

    class Unmasked(transformers.PreTrainedModel):
        config_class = transformers.LlamaConfig

        def __init__(self, config):
            super().__init__(config)
            self.post_init()

        def forward(self, position_ids):
            return position_ids

    model = Unmasked(transformers.LlamaConfig(attn_implementation="flash_attention_2"))
    assert model(TOKENS) is TOKENS
    with pytest.raises(RuntimeError, match=r"cannot run Unmasked on packed sequences.*pad the batch"):
        model(TOKENS % 5)
    print(model.config._attn_implementation)


def chosen(name):
    config = getattr(transformers, f"{name}Config")(**SIZES, **HEADS)
    model = AutoModelForCausalLM.from_config(config, attn_implementation="flash_attention_2")
    print(model.config._attn_implementation)
