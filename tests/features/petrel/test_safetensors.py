import numpy as np
import pytest
import safetensors.numpy

MIB = 2**20
TENSORS = {f"t{n}": np.arange(n, n + 2 * MIB, dtype="int32").reshape(64, 32, -1) for n in range(6)}


@pytest.fixture
def stored(bucket):
    bucket.put("a.safetensors", safetensors.numpy.save(TENSORS, metadata={"note": "hi"}))


def test_saving_and_loading(petrel, run, bucket):
    petrel("""
        import pathlib, pytest, torch
        import safetensors.numpy, safetensors.torch
        from safetensors import SafetensorError, safe_open

        layer = torch.nn.Linear(300, 300)
        safetensors.torch.save_file(layer.state_dict(), ROOT + "/torch.safetensors", metadata={"format": "pt"})
        safetensors.torch.save_model(layer, ROOT + "/model.safetensors")
        safetensors.numpy.save_file({"weight": layer.weight.detach().numpy()}, pathlib.Path(ROOT, "numpy.safetensors"))
        for name in ("torch", "model", "numpy"):
            path = f"{ROOT}/{name}.safetensors"
            assert torch.equal(safetensors.torch.load_file(filename=path, device="cpu")["weight"], layer.weight)
            assert torch.equal(torch.load(path)["weight"], layer.weight)
            assert (safetensors.numpy.load_file(pathlib.Path(path))["weight"] == layer.weight.detach().numpy()).all()
        other = torch.nn.Linear(300, 300)
        safetensors.torch.load_model(other, ROOT + "/model.safetensors")
        assert torch.equal(other.weight, layer.weight)

        with pytest.raises(FileNotFoundError, match="missing"):
            safe_open(ROOT + "/missing.safetensors", "pt")
        for junk in (b"", b"short", bytes(range(256)) * 2000):
            pathlib.Path(ROOT, "junk").write_bytes(junk)
            with pytest.raises((SafetensorError, OSError)):
                safe_open(ROOT + "/junk", "pt")
    """)
    assert safetensors.numpy.load(bucket.get("torch.safetensors"))["weight"].shape == (300, 300)
    assert not list(run.cwd.iterdir())


@pytest.mark.parametrize(
    ("expression", "most"),
    [
        ("file.keys(), file.metadata(), file.get_slice('t3').get_shape()", 0),
        ("file.get_tensor('t3')", 8 * MIB),
        ("file.get_slice('t3')[8:16]", MIB),
    ],
)
def test_only_what_is_asked_for_is_fetched(petrel, stored, proxy, expression, most):
    petrel(f"from safetensors import safe_open\nwith safe_open(ROOT + '/a.safetensors', 'np') as file: {expression}")
    assert most < proxy.bytes_fetched() <= most + MIB


def test_every_slice_is_whole_from_a_cold_cache(petrel, stored):
    petrel("""
        import numpy as np, pytest, tempfile, torch
        from safetensors import SafetensorError, safe_open

        def cold(framework, **options):
            os.environ["AUTOPATCH_CACHE_DIR"] = tempfile.mkdtemp(dir=os.environ["HOME"])
            return safe_open(ROOT + "/a.safetensors", framework, **options)

        whole = np.arange(3, 3 + 2 * 2**20, dtype="int32").reshape(64, 32, -1)
        s = np.s_
        for index in (s[5], s[-1], s[3:60:7], s[-9:], s[7, 30:], s[7:8, 2, 5], s[:, 3], s[..., 9:11], s[None, 4], s[:]):
            with cold("pt") as file:
                assert (file.get_slice("t3")[index].numpy() == whole[index]).all(), index
        for options in ({"framework": "np"}, {"framework": "pt", "backend": "pread"}):
            with cold(**options) as file:
                assert (np.asarray(file.get_slice("t3")[7:9, 30:]) == whole[7:9, 30:]).all()
                assert [int(file.get_tensor(name)[-1, -1, -1]) - 2 * 2**20 for name in file.keys()] == [*range(-1, 5)]
                with pytest.raises(SafetensorError):
                    file.get_tensor("nothing")
        with cold("pt") as file:
            assert isinstance(file, safe_open) and not isinstance(whole, safe_open)
            assert file.metadata() == {"note": "hi"} and (file.get_tensors()["t3"].numpy() == whole).all()
    """)
