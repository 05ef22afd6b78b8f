"""Tiny models are saved to ROOT, and loaded from there and by name. AUTOPATCH_PETREL_HUB is set to ROOT."""

import json
import os
import shutil
import string
from pathlib import Path

import huggingface_hub as hf
import open_clip
import pytest
import safetensors.torch
import timm
import torch
import transformers
from diffusers import AutoencoderKL, DDPMPipeline, DDPMScheduler, DiffusionPipeline, UNet2DModel
from huggingface_hub.utils import EntryNotFoundError
from sentence_transformers import SentenceTransformer

ROOT = os.environ["AUTOPATCH_PETREL_HUB"] = os.environ["ROOT"]


def same(one, other):
    ours, theirs = one.state_dict(), other.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


def put(name, text):
    os.makedirs(os.path.dirname(f"{ROOT}/{name}"), exist_ok=True)
    Path(ROOT, name).write_text(text)


def check_diffusers_models():
    vae, other = (AutoencoderKL(block_out_channels=(4,), norm_num_groups=2) for _ in range(2))
    vae.save_pretrained(f"{ROOT}/org/vae")
    other.save_pretrained(f"{ROOT}/org/vae/sharded", max_shard_size="8KB")
    other.save_pretrained(Path(ROOT, "org/vae@v2"), safe_serialization=False)
    for name in ("org/vae", f"{ROOT}/org/vae", Path(ROOT, "org/vae")):
        assert same(AutoencoderKL.from_pretrained(name), vae)
        assert same(AutoencoderKL.from_pretrained(name, subfolder="sharded"), other)
    assert same(AutoencoderKL.from_pretrained("org/vae", revision="v2"), other)
    assert AutoencoderKL.from_pretrained("org/vae", local_files_only=True).config._name_or_path == "org/vae"
    with pytest.raises(OSError, match="does not appear to have a file named"):
        AutoencoderKL.from_pretrained("org/vae", variant="fp16")
    other.save_pretrained("org/vae")
    assert same(AutoencoderKL.from_pretrained("org/vae"), other)
    shutil.rmtree("org")


def check_diffusers_pipelines():
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [8]}
    unet = UNet2DModel(sample_size=4, norm_num_groups=2, layers_per_block=1, **blocks)
    DDPMPipeline(unet, DDPMScheduler()).save_pretrained(f"{ROOT}/org/ddpm")
    for name, options in [("org/ddpm", {}), ("org/ddpm", {"local_files_only": True}), (f"{ROOT}/org/ddpm", {})]:
        pipeline = DiffusionPipeline.from_pretrained(name, **options)
        assert same(pipeline.unet, unet)
    shutil.rmtree(DiffusionPipeline.download("org/ddpm"))
    assert pipeline(num_inference_steps=1).images[0].size == (4, 4)
    assert DDPMScheduler.from_pretrained("org/ddpm", subfolder="scheduler").config.num_train_timesteps == 1000


def check_timm():
    model = timm.create_model("lcnet_035")
    model.pretrained_cfg["architecture"] = "lcnet_035"
    timm.models._hub.save_for_hf(model, f"{ROOT}/org/net", safe_serialization=True)
    assert same(timm.create_model("hf-hub:org/net", pretrained=True), model)
    assert same(timm.create_model(f"hf-hub:{ROOT}/org/net", pretrained=True), model)
    assert same(timm.create_model(f"local-dir:{ROOT}/org/net", pretrained=True), model)

    model = timm.create_model("lcnet_050")
    timm.models._hub.save_for_hf(model, f"{ROOT}/{model.pretrained_cfg['hf_hub_id']}", safe_serialization=False)
    assert same(timm.create_model("lcnet_050", pretrained=True), model)


def check_open_clip():
    vision = {"image_size": 8, "patch_size": 4, "layers": 1, "width": 8, "head_width": 4}
    config = {"embed_dim": 4, "vision_cfg": vision, "text_cfg": {"vocab_size": 9, "width": 8, "heads": 2, "layers": 1}}
    model = open_clip.CLIP(**config)
    put("org/clip/open_clip_config.json", json.dumps({"model_cfg": config, "preprocess_cfg": {}}))
    torch.save(model.state_dict(), f"{ROOT}/org/clip/open_clip_pytorch_model.bin")
    assert same(open_clip.create_model_and_transforms("hf-hub:org/clip")[0], model)
    assert same(open_clip.create_model(f"local-dir:{ROOT}/org/clip"), model)


def check_sentence_transformers():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(f"{ROOT}/org/bert")
    put("org/bert/vocab.txt", "\n".join(words))
    model = SentenceTransformer("org/bert")
    model.save(f"{ROOT}/sentence-transformers/tiny")
    for name in ("tiny", "sentence-transformers/tiny", f"{ROOT}/sentence-transformers/tiny"):
        loaded = SentenceTransformer(name)
        assert same(loaded, model) and (loaded.encode("a b") == model.encode("a b")).all()


class Net(torch.nn.Linear, hf.PyTorchModelHubMixin):
    def __init__(self, width: int = 2):
        super().__init__(width, 1)


def check_the_mixin():
    net, bare = Net(width=3), Net()
    net.save_pretrained(f"{ROOT}/org/net")
    assert same(Net.from_pretrained("org/net"), net) and same(Net.from_pretrained(f"{ROOT}/org/net"), net)
    os.makedirs(f"{ROOT}/org/bare")
    safetensors.torch.save_file(bare.state_dict(), f"{ROOT}/org/bare/model.safetensors")
    assert same(Net.from_pretrained("org/bare"), bare)
    with pytest.raises(FileNotFoundError, match="org/absent"):
        Net.from_pretrained(f"{ROOT}/org/absent")


def check_names_in_a_remote_working_directory():
    net, vae = Net(), AutoencoderKL(block_out_channels=(4,), norm_num_groups=2)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=4, **sizes))
    os.makedirs(f"{ROOT}/work")
    os.chdir(f"{ROOT}/work")
    for name, model in {"org/net": net, "org/vae": vae, "org/bert": bert}.items():
        model.save_pretrained(f"{ROOT}/{name}")
        assert same(type(model).from_pretrained(name, cache_dir="cache"), model)
        model.save_pretrained(f"{ROOT}/{name}")
    assert os.listdir() == []  # loaders read in place
    os.remove(transformers.utils.cached_file("org/bert", "config.json", cache_dir="cache"))
    assert os.path.exists(f"{ROOT}/org/bert/config.json")


def outage():
    os.environ["AUTOPATCH_PETREL_HUB"] = "s3://no-such-bucket"
    loads = [
        lambda: AutoencoderKL.from_pretrained("org/name"),
        lambda: DiffusionPipeline.from_pretrained("org/name"),
        lambda: timm.create_model("lcnet_050", pretrained=True),
        lambda: open_clip.create_model("hf-hub:org/name"),
        lambda: SentenceTransformer("org/name"),
        lambda: Net.from_pretrained("org/name"),
    ]
    for load in loads:
        with pytest.raises((OSError, RuntimeError), match="there is no bucket") as caught:
            load()
        assert not isinstance(caught.value, EntryNotFoundError)
