import pytest

pytestmark = pytest.mark.slow


def test_models_and_their_external_data(petrel, run, bucket, proxy):
    code = """
        import atexit, gc, glob, onnx, onnxruntime, torch, autopatch

        model, x = torch.nn.Linear(64, 64).eval(), torch.randn(2, 64)

        def check(source):
            session = onnxruntime.InferenceSession(source)
            if not (child := os.fork()):  # a child that lets go of the session leaves the files to its parent
                atexit._run_exitfuncs()
                os._exit(0)
            os.waitpid(child, 0)
            session.set_providers(["CPUExecutionProvider"])  # reads the files again
            (output,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
            torch.testing.assert_close(torch.from_numpy(output), model(x))

        torch.onnx.export(model, (x,), ROOT + "/out/m.onnx", verbose=False)
        torch.onnx.export(model, (x,), ROOT + "/out/old.onnx", dynamo=False)
        onnx.checker.check_model(ROOT + "/out/m.onnx")
        proto = onnx.load(ROOT + "/out/m.onnx")
        check(proto.SerializeToString())
        onnx.save(proto, ROOT + "/out/again.onnx", save_as_external_data=True, location="weights.bin")
        for name in ("m", "old", "again"):
            check(f"{ROOT}/out/{name}.onnx")
        gc.collect()
        print(glob.glob(os.environ["AUTOPATCH_CACHE_DIR"] + "/*/scratch/*"))

        proto = onnx.load(ROOT + "/out/again.onnx", load_external_data=False)
        for tensor in proto.graph.initializer:
            for entry in tensor.external_data[:1]:
                entry.value = "../out/weights.bin"
        onnx.save(proto, ROOT + "/other/escaping.onnx")
        for attempt in (
            lambda: onnx.load(ROOT + "/other/escaping.onnx"),
            lambda: onnxruntime.InferenceSession(ROOT + "/out/missing.onnx"),
        ):
            try:
                attempt()
            except OSError as error:
                print(error.strerror)

        autopatch.disable()
        try:
            check(ROOT + "/out/m.onnx")
        except Exception as error:
            print(type(error).__name__)
    """
    assert petrel(code).stdout.splitlines() == [
        "[]",
        "the model's external data '../out/weights.bin' is not inside its folder",
        "No such file or directory",
        "NoSuchFile",
    ]
    written = [
        "out/m.onnx.data",
        "out/m.onnx",
        "out/old.onnx",
        "out/weights.bin",
        "out/again.onnx",
        "other/escaping.onnx",
    ]
    assert [each.key for each in proxy.of_kind("put")] == written
    assert bucket.files() == sorted(written) and not list(run.cwd.iterdir())
