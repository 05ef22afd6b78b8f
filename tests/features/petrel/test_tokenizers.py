from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
CORPUS = "\n".join(f"the {colour} fox sees {number} owls" for colour in ("red", "blue") for number in range(50))


def test_tokenizers(petrel, run, bucket):
    bucket.put("corpus.txt", CORPUS.encode())
    petrel(PROGRAMS / "train_tokenizers.py")
    assert bucket.keys() == ["corpus.txt", "mine-merges.txt", "mine-vocab.json", "tokenizer.json", "vocab.txt"]
    assert not list(run.cwd.iterdir())


def test_sentencepiece(petrel, run, bucket):
    train_sentencepiece(petrel, run, bucket)


def train_sentencepiece(petrel, run, bucket):
    bucket.put("a.txt", CORPUS.encode())
    bucket.put("b.txt", b"zebra\n" * 20)
    bucket.put("rules.tsv", b"41\t61\n")
    petrel(PROGRAMS / "train_sentencepiece.py", env={"AUTOPATCH_CACHE_DIR": run.folder / "a cache, with a comma"})
    assert bucket.files("out/") == ["flags.model", "flags.vocab", "keywords.model", "keywords.vocab"]
    assert not list(run.cwd.iterdir())


@pytest.mark.slow
def test_transformers_names_a_missing_model_and_reads_plain_vocabularies(petrel, bucket):
    bucket.put("gpt2/vocab.json", b'{"a": 0, "b": 1, "ab": 2, "<|endoftext|>": 3}')
    bucket.put("gpt2/merges.txt", b"#version: 0.2\na b\n")
    bucket.put("bert/vocab.txt", b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nfox\n")
    petrel("""
        import pytest
        from transformers import AutoConfig, AutoModel, AutoTokenizer, BertTokenizer, GPT2Tokenizer

        assert GPT2Tokenizer.from_pretrained(ROOT + "/gpt2")("ab").input_ids == [2]
        assert BertTokenizer.from_pretrained(ROOT + "/bert")("fox").input_ids == [2, 5, 3]
        for kind in (AutoConfig, AutoModel, AutoTokenizer):
            with pytest.raises(FileNotFoundError, match=ROOT + "/typo"):
                kind.from_pretrained(ROOT + "/typo")
    """)


@pytest.mark.slow
def test_a_sharded_model_costs_one_listing_and_one_request_for_each_small_file(petrel, bucket, proxy):
    petrel("""
        import torch
        from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

        for _ in range(2):  # nothing is remembered from one load to the next
            model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_positions=8, n_embd=16, n_layer=2, n_head=2))
            model.save_pretrained(ROOT + "/model", max_shard_size="10KB")
            open(ROOT + "/mark", "w").close()
            loaded = AutoModelForCausalLM.from_pretrained(ROOT + "/model")
            assert torch.equal(loaded.lm_head.weight, model.lm_head.weight)
    """)
    last_load = proxy.requests[max(at for at, each in enumerate(proxy.requests) if each.key == "mark") + 1 :]
    keys = sorted(request.key for request in last_load)
    if (probe := "model/custom_generate/generate.py") in keys:  # some versions look there, as a file and as a folder
        keys = [key for key in keys[1:] if key != probe]
    assert keys == ["", *bucket.files()[1:]]
