"""Well-known models with example inputs: the published weights, or tiny configurations with random ones."""

import torch
import transformers as hf

LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
NAMES = {
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "distilgpt2": "distilbert/distilgpt2",
    "ResNet-50": "microsoft/resnet-50",
    "ViT": "google/vit-base-patch16-224",
    "whisper-tiny": "openai/whisper-tiny",
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, inputs):
        return self.model(**inputs)[0]


def load(name, tiny=False):
    """The model, its arguments, and their dynamic shapes."""

    def model(kind, **sizes):
        return kind(kind.config_class(**sizes)) if tiny else kind.from_pretrained(NAMES[name])

    torch.manual_seed(0)
    text = {"input_ids": torch.randint(100, (2, 64)), "attention_mask": (torch.arange(64) < torch.tensor([[64], [50]])).long()}
    image = {"pixel_values": torch.randn(1, 3, *[32 if tiny else 224] * 2)}
    if name == "MiniLM":
        module, inputs = model(hf.BertModel, vocab_size=100, **LAYERS), text
    elif name == "distilgpt2":
        module, inputs = model(hf.GPT2LMHeadModel, vocab_size=100, n_embd=32, n_layer=1, n_head=2), text
        module.config.use_cache = False
    elif name == "ResNet-50":
        module, inputs = model(hf.ResNetForImageClassification, embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1]), image
    elif name == "ViT":
        module, inputs = model(hf.ViTForImageClassification, image_size=32, **LAYERS | {"num_hidden_layers": 1}), image
    else:
        sizes = {"d_model": 24, "encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 50}
        module, inputs = model(hf.WhisperModel, **sizes).encoder, {"input_features": torch.randn(1, 80, 100 if tiny else 3000)}
    dims = dict.fromkeys(range(2 if inputs is text else 0), torch.export.Dim.AUTO)
    return FirstOutput(module).eval(), {"inputs": inputs}, {"inputs": dict.fromkeys(inputs, dims)}
