"""Each check is given a folder, and the address at which it is served."""

import errno
import os
from pathlib import Path

import cv2
import numpy
import onnx
import onnxruntime
import pandas
import PIL.Image
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
import safetensors.torch
import sentencepiece
import tokenizers
import torch

QUERY = "?Signature=s3cr3t"
ARRAY = numpy.arange(600 * 600, dtype="float32").reshape(600, 600)
TENSOR = torch.from_numpy(ARRAY)


def failure(act):
    try:
        act()
    except Exception as cause:
        assert "s3cr3t" not in str(cause), cause
        return cause
    raise AssertionError("it worked")


def check_torch(folder, root):
    torch.save(TENSOR, f"{folder}/a.pt")
    assert torch.load(f"{root}/a.pt{QUERY}").equal(TENSOR)
    assert torch.load(Path(root, "a.pt"), mmap=True).equal(TENSOR)
    assert torch.hub.load_state_dict_from_url(f"{root}/a.pt", progress=False).equal(TENSOR)
    assert os.listdir(f"{torch.hub.get_dir()}/checkpoints") == ["a.pt"]  # as without the feature
    assert failure(lambda: torch.load(f"{root}/missing.pt{QUERY}")).errno == errno.ENOENT


def check_safetensors(folder, root):
    safetensors.torch.save_file({"a": TENSOR}, f"{folder}/a.safetensors")
    assert safetensors.torch.load_file(f"{root}/a.safetensors{QUERY}")["a"].equal(TENSOR)


def check_arrays_and_images(folder, root):
    numpy.save(f"{folder}/a.npy", ARRAY)
    for mode in (None, "r"):
        assert (numpy.load(f"{root}/a.npy{QUERY}", mmap_mode=mode) == ARRAY).all()
    cv2.imwrite(f"{folder}/a.png", image := ARRAY.astype("uint8"))
    assert (numpy.array(PIL.Image.open(f"{root}/a.png{QUERY}")) == image).all()
    assert (cv2.imread(f"{root}/a.png{QUERY}", cv2.IMREAD_GRAYSCALE) == image).all()
    assert cv2.imread(f"{root}/missing.png{QUERY}") is None


def check_tables(folder, root):
    table = pyarrow.table({"a": [1, 2]})
    pyarrow.parquet.write_table(table, f"{folder}/a.parquet")
    pyarrow.feather.write_feather(table, f"{folder}/a.feather")
    pyarrow.csv.write_csv(table, f"{folder}/a.csv")
    assert pyarrow.parquet.read_table(f"{root}/a.parquet{QUERY}") == table
    assert pyarrow.parquet.ParquetFile(f"{root}/a.parquet").read() == table
    assert pyarrow.feather.read_table(f"{root}/a.feather{QUERY}") == table
    assert pyarrow.csv.read_csv(f"{root}/a.csv{QUERY}") == table
    assert pandas.read_csv(f"{root}/a.csv").equals(pandas.read_parquet(f"{root}/a.parquet"))
    assert type(failure(lambda: pandas.read_csv(f"{root}/missing.csv"))).__name__ == "HTTPError"  # pandas' own client
    frame = pandas.read_csv(Path(f"{root}/a.csv{QUERY}"))
    assert "can only be read" in str(failure(lambda: frame.to_csv(f"{root}/a.csv")))


def check_onnx_with_external_data(folder, root):
    output = onnx.helper.make_tensor_value_info("out", onnx.TensorProto.FLOAT, ARRAY.shape)
    weights = [onnx.numpy_helper.from_array(ARRAY, "w")]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", ["w"], ["out"])], "g", [], [output], weights)
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.save(model, f"{folder}/a.onnx", save_as_external_data=True, location="a.data")
    for url in (f"{root}/a.onnx", f"{root}/a.onnx{QUERY}"):
        assert (onnx.numpy_helper.to_array(onnx.load(url).graph.initializer[0]) == ARRAY).all()
        assert (onnxruntime.InferenceSession(url).run(None, {})[0] == -ARRAY).all()


def check_tokenizers(folder, root):
    tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a")).save(f"{folder}/tokenizer.json")
    assert tokenizers.Tokenizer.from_file(f"{root}/tokenizer.json{QUERY}").get_vocab() == {"a": 0}
    assert tokenizers.Tokenizer.from_pretrained(root).get_vocab() == {"a": 0}
    Path(folder, "text").write_text("a b c\n")
    options = {"model_type": "char", "vocab_size": 7, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=f"{root}/text", model_prefix=f"{folder}/pieces", **options)
    assert sentencepiece.SentencePieceProcessor(f"{root}/pieces.model{QUERY}").vocab_size() == 7


def check_writers(folder, root):
    url, table = f"{root}/a.png{QUERY}", pyarrow.table({"a": [1]})
    for write in (
        lambda: torch.save(TENSOR, url),
        lambda: safetensors.torch.save_file({"a": TENSOR}, url),
        lambda: numpy.save(url, ARRAY),
        lambda: ARRAY.tofile(url),
        lambda: cv2.imwrite(url, ARRAY),
        lambda: pyarrow.parquet.write_table(table, url),
        lambda: onnx.save(onnx.ModelProto(), url),
    ):
        assert failure(write).errno == errno.EROFS


def one_row(url):
    with safetensors.safe_open(url, "pt") as file:
        print(file.get_slice("a")[999].sum().item())


def save_a_large_checkpoint(url):
    assert failure(lambda: torch.save(torch.zeros(2**24), url)).errno == errno.EROFS


def from_pretrained(folder, root):
    import transformers

    config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=8, bos_token_id=0, eos_token_id=0)
    (model := transformers.GPT2LMHeadModel(config)).save_pretrained(f"{folder}/model", max_shard_size="20KB")
    words = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, []))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(f"{folder}/model")
    for url in (f"{root}/model", f"{root}/model/{QUERY}"):
        assert transformers.AutoTokenizer.from_pretrained(url)("ab").input_ids == [0, 1]
        assert transformers.AutoModelForCausalLM.from_pretrained(url).lm_head.weight.equal(model.lm_head.weight)
        assert "s3cr3t" not in repr(transformers.GPT2Model.from_pretrained(url).config.to_dict())
    assert failure(lambda: os.listdir(f"{root}/model")).errno == errno.ENOTSUP
    assert failure(lambda: model.save_pretrained(f"{root}/model")).errno == errno.EROFS
    assert "missing" in str(failure(lambda: transformers.AutoModel.from_pretrained(f"{root}/missing")))
