"""Train SentencePiece on files in a bucket, and load its models in every way."""

import io
import os

import sentencepiece as spm

ROOT = os.environ["ROOT"]

train = spm.SentencePieceTrainer.train
train(f"--input={ROOT}/a.txt,{ROOT}/b.txt --model_prefix={ROOT}/out/flags --vocab_size=32 --minloglevel=2")
options = {"input": [ROOT + "/a.txt", ROOT + "/b.txt"], "vocab_size": 32, "minloglevel": 2}
train(model_prefix=ROOT + "/out/keywords", normalization_rule_tsv=ROOT + "/rules.tsv", **options)
train(model_writer=(model := io.BytesIO()), **options)

expected = spm.SentencePieceProcessor(model_proto=model.getvalue()).encode("zebra fox", out_type=str)
for method in ("load", "Load", "LoadFromFile", "load_from_file"):
    processor = spm.SentencePieceProcessor()
    getattr(processor, method)(ROOT + "/out/flags.model")
    assert processor.encode("zebra fox", out_type=str) == expected and processor.piece_to_id("z")
if hasattr(spm, "SentencePieceNormalizer"):  # new in 0.2
    assert spm.SentencePieceNormalizer(model_file=ROOT + "/out/keywords.model").normalize("A") == "▁a"
    assert spm.SentencePieceNormalizer(rule_tsv=ROOT + "/rules.tsv").normalize("A").endswith("a")
