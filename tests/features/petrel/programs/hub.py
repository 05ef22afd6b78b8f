"""Fill AUTOPATCH_PETREL_HUB with tiny repositories, and load them by name.

The cases run in one process, in order: the Hub's client reads its address and its folder as it is imported.
"""

import json
import os
import shutil
import traceback
import urllib.request
from pathlib import Path

import peft
import pytest
import tokenizers
import torch
import transformers as tf

import autopatch

HUB = os.environ["AUTOPATCH_PETREL_HUB"].rstrip("/")
IDS = torch.tensor([[2, 3, 4]])
WORDS = ["<unk>", "<eos>", "the", "red", "fox"]


def new_model(seed):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    return tf.LlamaForCausalLM(tf.LlamaConfig(vocab_size=len(WORDS), **sizes)).eval()


def same(one, other):
    return torch.allclose(one(IDS).logits, other(IDS).logits)


def load(name, **options):
    return tf.AutoModelForCausalLM.from_pretrained(name, **options)


core = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, unk_token="<unk>"))
core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=core, unk_token="<unk>", eos_token="<eos>")
tokenizer.chat_template = {"default": "{{ messages }}", "other": "{{ messages[0] }}"}
base, other = new_model(0), new_model(1)
base.generation_config.max_new_tokens = 3
base.save_pretrained(f"{HUB}/org/base", max_shard_size="1KB")
tokenizer.save_pretrained(f"{HUB}/org/base")


def check_models_and_configs():
    for model in (load("org/base"), tf.LlamaForCausalLM.from_pretrained(pretrained_model_name_or_path="org/base")):
        assert same(model, base) and model.generation_config.max_new_tokens == 3
        assert model.name_or_path == model.config.name_or_path == "org/base"
    assert tf.AutoConfig.from_pretrained("org/base").name_or_path == "org/base"
    assert tf.LlamaConfig.from_pretrained(Path("org/base")).hidden_size == 8
    assert tf.GenerationConfig.from_pretrained("org/base").max_new_tokens == 3

    other.config.save_pretrained(f"{HUB}/pickled")
    torch.save(other.state_dict(), f"{HUB}/pickled/pytorch_model.bin")
    assert same(load("pickled"), other)


def check_tokenizers_and_pipelines():
    for kind in (tf.AutoTokenizer, tf.PreTrainedTokenizerFast):
        loaded = kind.from_pretrained("org/base")
        assert loaded("the red fox").input_ids == [2, 3, 4] and loaded.name_or_path == "org/base"
        assert loaded.chat_template == tokenizer.chat_template
    assert tokenizers.Tokenizer.from_pretrained("org/base").get_vocab() == core.get_vocab()

    generate = tf.pipeline("text-generation", model="org/base", device="cpu")
    assert same(generate.model, base) and generate("the red")[0]["generated_text"].startswith("the red")
    generate.modelcard = None  # transformers 5.2 reads it and never sets it
    generate.save_pretrained("saved")
    assert not [path for path in Path("saved").glob("*.json") if "s3:" in path.read_text()]


def check_processors():
    features = tf.Wav2Vec2FeatureExtractor(sampling_rate=123)
    Path("vocab.json").write_text(json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "a": 3, "<s>": 4, "</s>": 5}))
    tf.Wav2Vec2Processor(features, tf.Wav2Vec2CTCTokenizer("vocab.json")).save_pretrained(f"{HUB}/org/speech")
    for kind in (tf.AutoProcessor, tf.Wav2Vec2Processor):
        processor = kind.from_pretrained("org/speech")
        assert processor.feature_extractor.sampling_rate == 123 and processor.tokenizer("a").input_ids == [3]
    assert tf.AutoFeatureExtractor.from_pretrained("org/speech").sampling_rate == 123

    images = tf.image_processing_utils.BaseImageProcessor
    images(marker=7).save_pretrained(f"{HUB}/org/vision")
    assert images.from_pretrained("org/vision").marker == 7


def check_adapters():
    settings = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM")
    tuned = peft.get_peft_model(load("org/base"), settings).eval()
    tuned.save_pretrained(f"{HUB}/org/lora")
    assert not same(tuned, base)
    assert peft.PeftConfig.from_pretrained("org/lora").base_model_name_or_path == "org/base"
    assert same(peft.PeftModel.from_pretrained(load("org/base"), "org/lora"), tuned)
    assert same(peft.AutoPeftModelForCausalLM.from_pretrained("org/lora"), tuned)
    assert same(load("org/lora"), tuned)
    model = load("org/base")
    model.load_adapter("org/lora")
    assert same(model, tuned)


def check_custom_code():
    os.makedirs(f"{HUB}/org/custom")
    code = "from transformers import PretrainedConfig\nclass Mine(PretrainedConfig):\n    model_type = 'mine'\n"
    Path(HUB, "org/custom/mine.py").write_text(code)
    settings = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Mine"}}
    Path(HUB, "org/custom/config.json").write_text(json.dumps(settings))
    assert type(tf.AutoConfig.from_pretrained("org/custom", trust_remote_code=True)).__name__ == "Mine"
    assert [tf.utils.has_file("org/custom", name) for name in ("mine.py", "absent.py")] == [True, False]


def check_revisions_and_subfolders():
    other.save_pretrained(f"{HUB}/org/base@refs--pr--1")
    other.save_pretrained(f"{HUB}/org/base/inner")
    assert same(load("org/base", revision="main"), base)
    assert same(load("org/base", revision="refs/pr/1"), other)
    assert same(load("org/base", subfolder="inner"), other)


def check_a_local_folder_wins():
    other.save_pretrained("org/base")
    assert same(load("org/base"), other)
    shutil.rmtree("org")


def check_another_revision_is_a_miss():
    with pytest.raises(OSError):
        load("org/base", revision="v2", local_files_only=True)


def check_a_miss_goes_to_the_hub():
    """`org/bas` is in the Hub's cache, and is only a prefix of a name in the bucket."""
    cached, commit = Path.home() / ".cache/huggingface/hub/models--org--bas", "a" * 40
    other.save_pretrained(cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    assert same(load("org/bas", local_files_only=True), other)


def check_an_outage_is_no_miss():
    for hub, cause in [("down:s3://bucket", "no answer from"), ("s3://no-such-bucket", "there is no bucket")]:
        os.environ["AUTOPATCH_PETREL_HUB"] = hub
        for call in (load, tf.AutoTokenizer.from_pretrained, peft.PeftConfig.from_pretrained):
            with pytest.raises(OSError, match=f"{cause}.*AUTOPATCH_PETREL_HUB"):
                call("org/bas", local_files_only=True)
    os.environ["AUTOPATCH_PETREL_HUB"] = HUB


def check_with_the_feature_off():
    autopatch.disable()
    with pytest.raises(OSError):
        load("org/base", local_files_only=True)


failures = {}
for name, case in list(globals().items()):
    if case is check_another_revision_is_a_miss:
        urllib.request.urlopen(os.environ["HF_ENDPOINT"] + "/misses-follow").close()
    if name.startswith("check_"):
        try:
            case()
            failures[name] = None
        except (Exception, pytest.fail.Exception):
            failures[name] = traceback.format_exc()
print(json.dumps(failures))
