"""Train a tokenizer on a corpus in a bucket, save it there, and load it in every way."""

import os
import pickle

from tokenizers import ByteLevelBPETokenizer, Tokenizer, models

ROOT = os.environ["ROOT"]

trained = ByteLevelBPETokenizer()
trained.train(files=[ROOT + "/corpus.txt"], vocab_size=280, show_progress=False)
trained.save(ROOT + "/tokenizer.json")
vocab, merges = trained.save_model(ROOT, "mine")
assert (vocab, merges) == (ROOT + "/mine-vocab.json", ROOT + "/mine-merges.txt")
for loaded in (
    Tokenizer.from_file(ROOT + "/tokenizer.json"),
    ByteLevelBPETokenizer.from_file(vocab, merges),
    ByteLevelBPETokenizer(vocab, merges),
):
    assert loaded.encode("the red fox").ids == trained.encode("the red fox").ids
    assert pickle.loads(pickle.dumps(loaded)).get_vocab() == trained.get_vocab()
assert models.BPE.from_file(vocab, merges=merges).token_to_id("t") == trained.token_to_id("t")

with open(ROOT + "/vocab.txt", "w") as file:
    file.write("[UNK]\nfox\n")
assert models.WordPiece.from_file(ROOT + "/vocab.txt").token_to_id("fox") == 1
