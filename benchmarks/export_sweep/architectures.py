"""Tiny models with random weights, and their inputs at any size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import timm
import torch
import torchvision
import transformers as hf
from torch import nn

VOCABULARY = 99
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
DECODER = LAYERS | {"num_key_value_heads": 1, "head_dim": 16, "max_position_embeddings": 128, "use_cache": False}
SEQ2SEQ = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64}


@dataclass
class Kind:
    """A kind of input."""

    axes: dict[str, dict[int, str]]  # for each input
    example: dict[str, int]
    others: list[dict[str, int]]  # at which the verdict is judged
    make: Callable


def tokens(batch, length, padded=False):
    """Every second row is padded on the left, the others on the right."""
    mask = torch.ones(batch, length, dtype=torch.long)
    for row in range(1, batch if padded else 0):
        count = min(row, length - 1)
        mask[row, :count] = row % 2 == 0
        mask[row, length - count :] *= row % 2
        mask[row, length // 2] = 1
    return torch.randint(3, VOCABULARY, (batch, length)), mask


TEXT = Kind(
    {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask")},
    {"batch": 2, "length": 12},
    [{"batch": 5, "length": 3}, {"batch": 6, "length": 21}, {"batch": 7, "length": 40}, {"batch": 5, "length": 93}],
    tokens,
)
IMAGES = Kind(
    {"images": {0: "batch", 2: "height", 3: "width"}},
    {"batch": 2, "height": 64, "width": 64},
    [
        {"batch": 5, "height": height, "width": width}
        for height, width in ((96, 160), (75, 91), (192, 96), (50, 44), (224, 224))
    ],
    lambda batch, height, width, padded=False: (torch.randn(batch, 3, height, width),),
)
SQUARES = Kind(
    {"images": {0: "batch"}},
    {"batch": 2},
    [{"batch": 5}, {"batch": 7}, {"batch": 11}],
    lambda batch, padded=False: (torch.randn(batch, 3, 64, 64),),
)
SOUND = Kind(
    {"samples": {0: "batch", 1: "length"}},
    {"batch": 2, "length": 800},
    [{"batch": 5, "length": 333}, {"batch": 6, "length": 1234}, {"batch": 5, "length": 4000}],
    lambda batch, length, padded=False: (torch.randn(batch, length),),
)


class Text(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


class FirstOutput(nn.Module):
    def __init__(self, model, **options):
        super().__init__()
        self.model, self.options = model, options

    def forward(self, inputs):
        return next(iter(self.model(inputs, **self.options).values()))


def from_transformers(name, **sizes):
    kind = getattr(hf, name)
    return kind(kind.config_class(**sizes))


def text(name, **sizes):
    return TEXT, lambda: Text(from_transformers(name, vocab_size=VOCABULARY, pad_token_id=0, **sizes))


def other(kind, name, options=None, **sizes):
    return kind, lambda: FirstOutput(from_transformers(name, **sizes), **options or {})


def from_timm(kind, name, **sizes):
    return kind, partial(timm.create_model, name, num_classes=10, **sizes)


def vgg():
    features = torchvision.models.vgg.make_layers([8, "M", 16, "M", 16, "M"])
    model = torchvision.models.VGG(features, init_weights=False)
    model.classifier = nn.Linear(16 * 7 * 7, 10)
    return model


models = torchvision.models
DYNAMIC_ROPE = {
    "max_position_embeddings": 32,
    "rope_parameters": {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 1e4},
}
TINY_VIT = {"img_size": 64, "embed_dim": 32, "depth": 2, "num_heads": 2}
ARCHITECTURES = {
    "BERT": text("BertModel", **LAYERS),
    "RoBERTa": text("RobertaModel", **LAYERS),
    "DistilBERT": text("DistilBertModel", dim=32, n_layers=2, n_heads=2, hidden_dim=64),
    "DeBERTa-v2": text(
        "DebertaV2Model", relative_attention=True, position_buckets=16, pos_att_type=["p2c", "c2p"], **LAYERS
    ),
    "ModernBERT": text("ModernBertModel", local_attention=16, **LAYERS),
    "T5 encoder": text("T5EncoderModel", d_model=32, d_kv=16, d_ff=64, num_layers=2, num_heads=2),
    "BART": text("BartModel", use_cache=False, **SEQ2SEQ),
    "GPT-2": text("GPT2LMHeadModel", n_embd=32, n_layer=2, n_head=2, use_cache=False),
    "OPT": text("OPTForCausalLM", ffn_dim=64, word_embed_proj_dim=32, use_cache=False, **LAYERS),
    "BLOOM": text("BloomForCausalLM", hidden_size=32, n_layer=2, n_head=2, use_cache=False),
    "Llama": text("LlamaForCausalLM", **DECODER),
    "Llama, dynamic RoPE": text("LlamaForCausalLM", **DECODER | DYNAMIC_ROPE),
    "Mistral": text("MistralForCausalLM", sliding_window=16, **DECODER),
    "Gemma 2": text("Gemma2ForCausalLM", sliding_window=16, **DECODER),
    "Wav2Vec2": other(SOUND, "Wav2Vec2Model", conv_dim=(16, 16), conv_stride=(5, 2), conv_kernel=(10, 3), **LAYERS),
    "ViT, interpolated positions": other(
        IMAGES, "ViTModel", {"interpolate_pos_encoding": True}, image_size=64, **LAYERS
    ),
    "Swin": other(IMAGES, "SwinModel", image_size=64, embed_dim=16, depths=[2, 1], num_heads=[2, 2], window_size=4),
    "SegFormer": other(
        IMAGES, "SegformerForSemanticSegmentation", depths=[1] * 4, hidden_sizes=[8, 16, 40, 32], decoder_hidden_size=16
    ),
    "timm ResNet": from_timm(IMAGES, "test_resnet"),
    "timm EfficientNet": from_timm(IMAGES, "test_efficientnet"),
    "timm MobileNetV3": from_timm(IMAGES, "mobilenetv3_small_050"),
    "timm ConvNeXt": from_timm(IMAGES, "test_convnext"),
    "timm NFNet": from_timm(IMAGES, "test_nfnet"),
    "timm ViT": from_timm(SQUARES, "vit_tiny_patch16_224", **TINY_VIT),
    "timm MLP-Mixer": from_timm(SQUARES, "mixer_s16_224", img_size=64),
    "torchvision ResNet": (IMAGES, lambda: models.ResNet(models.resnet.BasicBlock, [1] * 4, num_classes=10)),
    "torchvision VGG": (IMAGES, vgg),
    "torchvision SqueezeNet": (IMAGES, partial(models.squeezenet1_1, num_classes=10)),
    "torchvision ShuffleNetV2": (IMAGES, partial(models.shufflenet_v2_x0_5, num_classes=10)),
    "torchvision DenseNet": (IMAGES, lambda: models.DenseNet(8, (2, 2), 16, num_classes=10)),
    "torchvision LR-ASPP": (
        IMAGES,
        lambda: FirstOutput(models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=3)),
    ),
}


def build(name):
    """In eval mode. Fresh weights leave activations so small that a fault would hide, so they are spread."""
    torch.manual_seed(0)
    kind, make = ARCHITECTURES[name]
    model = make()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * min(
                0.1, 0.5 * parameter[0].numel() ** -0.5 if parameter.ndim else 0
            )
        for norm in (each for each in model.modules() if isinstance(each, nn.BatchNorm2d)):
            norm.momentum = 1.0
        if kind in (IMAGES, SQUARES):
            model.train()(*kind.make(**kind.example | {"batch": 16}))
    return kind, model.eval()
