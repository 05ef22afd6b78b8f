"""Reading from each kind of server, and what its failures become."""

import errno
import gzip
import random
import stat
import tracemalloc

import pytest

from autopatch.storage import fs
from autopatch.storage.fs.staging import readable
from autopatch.storage.location import locate
from tests.rigs.web_server import KINDS, WebServer

MIB = 2**20
CONTENT = random.Random(0).randbytes(1000) * 5000
OTHER = CONTENT[:-1] + b"!"
every_kind = pytest.mark.parametrize("server", KINDS, indirect=True)


def opened(url):
    return fs.files.open_file(locate(url), "rb")


def read(url):
    with opened(url) as file:
        return file.read()


def failure(url, use=read):
    with pytest.raises(OSError) as caught:
        use(url)
    return caught.value


def exists(url):
    return fs.lookup.check(fs.lookup.exists, locate(url))


@every_kind
def test_files_of_each_size(server):
    for content in (b"", b"a", CONTENT[: 2**18], CONTENT[: 2**18 + 1], CONTENT):
        url = server.put("a.bin", content)
        assert read(url) == content
        assert fs.lookup.stat(locate(url)).st_size == len(content)
        with readable(url) as path, open(path, "rb") as file:
            assert path.endswith(".bin") and file.read() == content


@every_kind
@pytest.mark.parametrize("cache_size", ["1GB", "1MB"])
def test_reading_in_any_order(server, cache_size, monkeypatch):
    monkeypatch.setenv("AUTOPATCH_CACHE_SIZE", cache_size)
    with opened(server.put("a", CONTENT)) as file:
        for start in (4_000_000, 10, 2_000_000, 4_999_990, 300_000):
            file.seek(start)
            assert file.read(300_000) == CONTENT[start : start + 300_000]
    assert server.ranges or len(server.requests) <= 2


@every_kind
def test_no_stale_bytes_and_no_mixture(server):
    url = server.put("a", CONTENT)
    assert read(url) == CONTENT
    assert read(server.put("a", OTHER)) == OTHER
    server.put("a", CONTENT[::-1])
    with opened(url) as file:
        server.put("a", CONTENT)
        try:
            outcome = file.read() == CONTENT[::-1]
        except OSError as cause:
            outcome = cause.errno == errno.ESTALE
    assert outcome


@every_kind
def test_a_body_that_is_cut_short_is_fetched_again(server):
    server.hang_ups = 1
    content = random.Random(1).randbytes(MIB)
    assert read(server.put("a", content)) == content
    assert server.hang_ups == 0


@pytest.mark.parametrize("server", ["nginx", "http.server", "weak etag", "only a time"], indirect=True)
def test_the_cache_and_a_small_file_cost_one_request(server):
    read(url := server.put("a", CONTENT))
    server.files["small"] = b"small"
    server.requests.clear()
    assert (read(url), read(f"{server.url}/small")) == (CONTENT, b"small")
    assert len(server.requests) == 2


def test_ranges_are_fetched_apart_and_only_as_needed(server):
    with opened(url := server.put("a", CONTENT)) as file:
        file.seek(-10, 2)
        assert file.read() == CONTENT[-10:]
    assert [each.headers["range"] for each in server.requests] == ["bytes=0-262143", "bytes=4980736-4999999"]
    assert read(url) == CONTENT
    assert len(server.requests) == 6


@pytest.mark.parametrize("server", ["http.server", "gzip"], indirect=True)
def test_a_download_in_one_piece_needs_little_memory(server):
    url = server.put("a", bytes(30 * MIB))
    tracemalloc.start()
    try:
        with readable(url):
            assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()


def test_a_range_that_is_answered_with_everything(server):
    with opened(server.put("a", CONTENT)) as file:
        server.ranges = False
        assert file.read() == CONTENT


def test_encodings(server):
    server.extra_headers = {"Content-Encoding": "gzip"}
    packed = gzip.compress(b"text")
    assert (read(server.put("a.txt", packed)), read(server.put("a.tar.gz", packed))) == (b"text", packed)
    assert "says that it sends gzip, and does not" in str(failure(server.put("b", b"plain text")))
    server.extra_headers = {"Content-Encoding": "br"}
    assert "encoded as br" in str(failure(f"{server.url}/b"))


def test_a_new_signature_finds_the_cache_but_another_query_does_not(server):
    server.etag = None  # so the files have the same validator
    server.files |= {"a": CONTENT, "a?id=2&X-Amz-Signature=1": OTHER, "a?st=1": OTHER}
    assert read(f"{server.url}/a?id=1&X-Amz-Date=1&X-Amz-Signature=1") == CONTENT
    server.requests.clear()
    assert read(f"{server.url}/a?id=1&X-Amz-Date=2&X-Amz-Signature=2") == CONTENT
    assert len(server.requests) == 1
    assert read(f"{server.url}/a?id=2&X-Amz-Signature=1") == OTHER
    assert (read(f"{server.url}/a?st=1"), read(f"{server.url}/a?st=2")) == (OTHER, CONTENT)


def test_no_header_makes_a_link(server):
    server.extra_headers = {"x-amz-meta-mode": str(stat.S_IFLNK | 0o777), "meta": "mode"}
    url = server.put("a", b"s3://bucket/key")
    assert read(url) == b"s3://bucket/key"
    assert stat.S_ISREG(fs.lookup.stat(locate(url), follow=False).st_mode)


@pytest.mark.parametrize(
    ("status", "number"),
    [(404, errno.ENOENT), (410, errno.ENOENT), (401, errno.EACCES), (403, errno.EACCES), (400, errno.EIO)],
)
def test_a_refusal_costs_one_request(server, status, number):
    server.intercept = lambda request: (status, {}, request.target.encode())
    cause = failure(url := f"{server.url}/deep/down/a?s3cr3t")
    assert (cause.errno, len(server.requests)) == (number, 1)
    assert "s3cr3t" not in str(cause) and cause.filename.endswith("/deep/down/a")
    assert not exists(url) if number == errno.ENOENT else failure(url, exists).errno == number


def test_passing_failures_are_retried_as_the_server_asks(server, pauses):
    answers = [(500,), (429, {"Retry-After": "7"}), (503, {"Retry-After": "86400"})]
    server.intercept = lambda request: answers and answers.pop(0)
    assert read(server.put("a", b"a")) == b"a"
    assert pauses[0] < 1 and pauses[1:] == [7, 20]


def test_an_outage_is_no_absence(server, pauses):
    server.intercept = lambda request: (503,)
    assert "answered 503" in str(failure(f"{server.url}/a", exists))
    assert len(server.requests) == 10
    pauses.clear()
    assert failure("http://127.0.0.1:9/a", exists).errno == errno.ECONNREFUSED
    assert sum(pauses) < 8  # it has never answered


def test_folders_and_streams_are_no_files(server):
    assert not any(map(exists, [server.url, f"{server.url}/", f"{server.url}/simple/"]))
    assert not fs.lookup.is_folder(locate(f"{server.url}/a")) and not server.requests
    for answer, is_file in {(200, "text/html"): False, (403, "text/html"): False, (200, "image/png"): True}.items():
        answers = {"/a": (301, {"Location": "/a/"}), "/a/": (answer[0], {"Content-Type": answer[1]})}
        server.intercept = lambda request, answers=answers: answers[request.target]
        assert exists(f"{server.url}/a") == is_file
    server.intercept = lambda request: (200, {"Content-Type": "multipart/x-mixed-replace; boundary=x"})
    assert not exists(f"{server.url}/camera")
    cause = failure(f"{server.url}/a", lambda url: fs.tree.entries(locate(url)))
    assert (cause.errno, cause.strerror) == (errno.ENOTSUP, "a web server has no listings; name each file")


def test_a_redirect_is_followed_once_and_a_password_stays_with_its_server(server):
    with WebServer() as other:
        places = {"/a": "b", "/b": other.put("c", CONTENT)}
        server.intercept = lambda request: (302, {"Location": places[request.target]})
        assert read(server.url.replace("//", "//me:p%40ss@") + "/a") == CONTENT
    assert [each.headers["authorization"] for each in server.requests] == ["Basic bWU6cEBzcw=="] * 2
    assert len(other.requests) > 2 and not any("authorization" in each.headers for each in other.requests)


def test_a_redirects_target_that_expires_is_renewed_and_never_shown(server):
    with WebServer() as cdn:
        token, url = ["s3cr3t-1"], cdn.put("c", CONTENT)
        server.intercept = lambda request: (307, {"Location": f"{url}?{token[0]}"})
        cdn.intercept = lambda request: None if request.target.endswith(token[0]) else (403,)
        with opened(f"{server.url}/a") as file:
            token[0] = "s3cr3t-2"
            assert file.read() == CONTENT
        cdn.intercept = lambda request: (403,)
        assert failure(f"{server.url}/a").strerror == f"{cdn.url} answered 403 Forbidden"


@pytest.mark.parametrize(
    ("place", "reason"),
    [("/a", "more than 10 times"), ("file:///a", "no web address"), ("s3://b/a", "no web address"), ("//[", "no web")],
)
def test_redirects_that_are_not_followed(server, place, reason):
    server.intercept = lambda request: (302, {"Location": place})
    assert reason in str(failure(f"{server.url}/a"))


def test_tls(server, certificate, monkeypatch):
    with WebServer(certificate=certificate) as secure:
        url = secure.put("a", CONTENT)
        assert "is not trusted" in str(failure(url))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate[0]))
        assert read(url) == CONTENT
        secure.intercept = lambda request: (302, {"Location": server.put("a", b"")})
        assert "which is not encrypted" in str(failure(url))
    assert not server.requests
