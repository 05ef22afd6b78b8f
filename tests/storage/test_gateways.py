"""What a gateway says in the server's place is neither a success nor an absence."""

import pytest

pytestmark = [pytest.mark.any_server, pytest.mark.warm]

FEW_ATTEMPTS = {"AWS_MAX_ATTEMPTS": 2}
PAGE = b"<!DOCTYPE html><html><body>Please sign in<br></body></html>"
ANSWERS = {
    "page": ({"Content-Type": "text/html"}, PAGE),
    "page with an ETag": ({"Content-Type": "text/html", "ETag": 'W/"1"'}, PAGE),
    "other XML": ({"Content-Type": "application/xml"}, b"<status>ok</status>"),
    "nothing": ({}, b""),
}


def answer(status, name):
    return lambda exchange: exchange.answer(status, *ANSWERS[name])


def failures(petrel, *calls):
    """For each call, whether it names the cause."""
    code = """
        import glob, shutil
        for call in sys.argv[1:]:
            try:
                print(eval(call))
            except OSError as error:
                print("refused" if "does not answer like an S3 server" in str(error) else error)
    """
    return petrel(code, *calls, env=FEW_ATTEMPTS).stdout.splitlines()


@pytest.mark.parametrize("name", ANSWERS)
def test_a_gateways_200_stores_nothing_and_the_bytes_are_kept(petrel, run, bucket, proxy, name):
    proxy.spoil("put", answer(200, name), times=None)
    result = petrel("with open(ROOT + '/a', 'w') as file: file.write('precious')", env=FEW_ATTEMPTS, check=False)
    assert "does not answer like an S3 server" in result.stderr and bucket.keys() == []
    proxy.mend()
    run(["-m", "autopatch", "recover"])
    assert bucket.get("a") == b"precious"


@pytest.mark.parametrize("kind", ["start", "part", "complete"])
def test_nor_does_it_store_a_large_file(petrel, run, bucket, proxy, kind):
    (run.cwd / "large").write_bytes(bytes(9_000_000))
    proxy.spoil(kind, answer(200, "other XML"), times=None)
    assert failures(petrel, "shutil.copy('large', ROOT + '/a')") == ["refused"]
    assert bucket.keys() == []


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("copy", "os.rename(ROOT + '/a', ROOT + '/b')"),
        ("delete", "os.remove(ROOT + '/a')"),
        ("list", "os.listdir(ROOT)"),
    ],
)
def test_nor_does_it_copy_delete_or_list(petrel, bucket, proxy, kind, call):
    bucket.put("a", b"precious")
    proxy.spoil(kind, answer(200, "other XML"), times=None)
    assert failures(petrel, call) == ["refused"]
    assert bucket.keys() == ["a"]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_gateways_404_is_no_absence(petrel, bucket, proxy, name):
    bucket.put("a", b"precious")
    proxy.spoil("head get list", answer(404, name), times=None)
    calls = [f"{call}(ROOT + '/a')" for call in ("os.path.isfile", "os.path.exists", "open", "glob.glob")]
    assert failures(petrel, *calls) == ["refused"] * len(calls)


def test_a_gateway_that_answers_for_a_moment_is_waited_out(petrel, bucket, proxy):
    bucket.put("a", b"old ")
    proxy.spoil("head get", answer(404, "page"), times=3)
    proxy.spoil("put", answer(200, "page"))
    petrel("assert os.path.isfile(ROOT + '/a')\nwith open(ROOT + '/a', 'a') as log: log.write('new')")
    assert bucket.get("a") == b"old new"


def test_a_store_that_does_not_number_its_requests_is_believed(petrel, proxy):
    proxy.spoil("head", answer(404, "nothing"), times=None)
    assert failures(petrel, "os.path.isfile(ROOT + '/a')") == ["False"]
