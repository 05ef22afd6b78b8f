"""The feature with the standard library, beside petrel, and with programs that fetch addresses by themselves."""

import io
import zipfile
from pathlib import Path

import pytest

from autopatch.engine import catalog
from autopatch.features.http import BORROWED
from tests.rigs.cases import Program
from tests.rigs.runner import messages
from tests.rigs.web_server import WebServer

STANDARD = Program(__file__, "programs/standard_library.py")
CONTENT = bytes(range(256)) * 4096
alone_and_with_petrel = pytest.mark.parametrize("features", ["http", "http,petrel"])


@pytest.mark.warm
@alone_and_with_petrel
@pytest.mark.parametrize("case", STANDARD.checks, ids=str)
def test_the_standard_library(run, site, case, features):
    assert run(case, *site, features=features).stderr == ""
    assert not list(run.cwd.glob("http*"))


@pytest.mark.warm
@alone_and_with_petrel
def test_every_write_is_refused_with_no_request_and_no_spool(run, server, features):
    server.put("a", b"a")
    run(STANDARD.write_in_every_way, server.url, features=features)
    assert not server.requests and not list(run.cache.glob("*/spool/*"))


@pytest.mark.warm
@pytest.mark.parametrize("kind", ["nginx", "http.server", "no validator"])
def test_forks_go_on_reading(run, kind):
    with WebServer(kind) as server:
        run(STANDARD.read_in_forks, server.put("a", CONTENT) + "?signed", features="http")


@pytest.mark.warm
def test_a_copy_of_unknown_length_is_one_download(run):
    with WebServer("chunked") as server:
        run("import shutil, sys; shutil.copy(sys.argv[1], '.')", server.put("a", CONTENT), features="http")
    assert (run.cwd / "a").read_bytes() == CONTENT and len(server.requests) == 1


def test_no_log_and_no_cached_name_holds_a_secret(run, server):
    answers = [(503,)]
    server.intercept = lambda request: answers and answers.pop()
    url = server.put("a.bin", CONTENT).replace("//", "//me:s3cr3t@") + "?token=a.s3cr3t"
    result = run(
        "import sys; open(sys.argv[1], 'rb').read(); open(sys.argv[1].replace('a.bin', 'b'))",
        url,
        features="http",
        env={"AUTOPATCH_LOG": "debug"},
        check=False,
    )
    assert "trying again" in result.stderr and "FileNotFoundError" in result.stderr and "s3cr3t" not in result.stderr
    assert sorted(path.suffix for path in run.cache.glob("*/objects/*")) == [".bin", ".map"]


@pytest.mark.any_server
def test_http_and_petrel_in_any_order(run, server, bucket):
    bucket.put("a", b"here")
    run(Path(__file__).with_name("programs") / "switching.py", server.put("a", b"here"), f"{bucket.url}/a")


@pytest.mark.any_server
def test_from_the_web_into_a_bucket_while_commands_keep_their_addresses(run, server, bucket):
    code = """
        import os, shutil, subprocess, sys
        url, root = sys.argv[1:]
        shutil.copy(url + "?signed", root)
        assert subprocess.run(["cat", url], stderr=subprocess.DEVNULL).returncode == 1
        os.system(f"echo {url} > {root}/said")
    """
    result = run(code, url := server.put("a", CONTENT), bucket.url, features="http,petrel")
    assert (bucket.get("a"), bucket.get("said")) == (CONTENT, f"{url}\n".encode())
    assert not messages(result)


@pytest.mark.any_server
@pytest.mark.warm
def test_an_address_that_a_bucket_has_signed(run, bucket):
    bucket.put("a b", CONTENT)
    url = bucket.client.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "a b"})
    code = "import os, sys; print(os.path.getsize(sys.argv[1]), len(open(sys.argv[1], 'rb').read()))"
    assert run(code, url, features="http").stdout.split() == [str(len(CONTENT))] * 2


@pytest.mark.slow
def test_pip_fetches_its_own_pages(run, server):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        archive.writestr("toy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
        archive.writestr("toy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    server.put("files/toy-1-py3-none-any.whl", wheel.getvalue())
    server.extra_headers = {"Content-Type": "text/html"}
    links = server.put("links.html", b'<a href="/files/toy-1-py3-none-any.whl">toy</a>')
    arguments = ["download", "--isolated", "--disable-pip-version-check", "-i", f"{server.url}/simple", "-f", links]
    run(["-m", "pip", *arguments, "toy"], features="http", env={"PIP_CONFIG_FILE": "/dev/null"})
    assert (run.cwd / "toy-1-py3-none-any.whl").exists()
    assert all(each.headers["user-agent"].startswith("pip/") for each in server.requests)


def test_what_is_borrowed_is_loaded_when_petrel_would_load_it():
    """Otherwise a patch would be missing while both are on."""
    (petrel,) = catalog.find("petrel")
    assert BORROWED.modules().items() <= petrel.modules().items()
