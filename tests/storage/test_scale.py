"""Many keys, large objects, and keys that are up to no good."""

import bisect
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from autopatch.storage.writes import upload
from tests.rigs.proxy import s3_error

pytestmark = pytest.mark.warm


def pretend_to_hold(proxy, keys):
    """Answer listings and reads in the server's place: for more keys than it can take in a test, or keys it refuses."""
    keys = sorted(keys)

    def listing(exchange):
        query = {name: values[0] for name, values in exchange.seen.query.items()}
        prefix, body, count = query["prefix"], "", 0
        at = int(query.get("continuation-token", bisect.bisect_left(keys, prefix)))
        while (more := at < len(keys) and keys[at].startswith(prefix)) and count < int(query["max-keys"]):
            name, slash, _ = keys[at][len(prefix) :].partition("/")
            if slash and "delimiter" in query:
                body += f"<CommonPrefixes><Prefix>{quote(prefix + name)}/</Prefix></CommonPrefixes>"
                at = bisect.bisect_left(keys, prefix + name + "0")
            else:
                body += f"<Contents><Key>{quote(keys[at])}</Key><LastModified>2020-01-01T00:00:00.000Z</LastModified>"
                body += "<ETag>e</ETag><Size>1</Size></Contents>"
                at += 1
            count += 1
        body += f"<IsTruncated>{str(more).lower()}</IsTruncated><NextContinuationToken>{at}</NextContinuationToken>"
        exchange.answer(
            200, {}, f"<ListBucketResult><EncodingType>url</EncodingType>{body}</ListBucketResult>".encode()
        )

    def read(exchange):
        headers = {"ETag": "e", "Last-Modified": "Wed, 01 Jan 2020 00:00:00 GMT"}
        exchange.answer(200, headers, b"x") if exchange.seen.key in keys else s3_error(404, "NoSuchKey")(exchange)

    proxy.spoil("list", listing, times=None)
    proxy.spoil("get head", read, times=None)
    proxy.spoil("delete-many", lambda exchange: exchange.answer(200, {}, b"<DeleteResult/>"), times=None)


def requests_of(petrel, proxy, code):
    proxy.requests.clear()
    return petrel("import glob, pathlib, shutil\n" + code).stdout.strip(), len(proxy.requests)


SEARCHES = [
    "print(len(set(os.listdir(ROOT + '/data/a'))))",
    "print(sum(len(names) for _, _, names in os.walk(ROOT + '/data')))",
    "print(len(glob.glob(ROOT + '/data/**/*.jpg', recursive=True)))",
    "print(len(glob.glob(ROOT + '/data/**', recursive=True)) - 2)",
    "print(len(list(pathlib.Path(ROOT, 'data').rglob('*.jpg'))))",
]


@pytest.mark.slow
def test_a_hundred_thousand_keys_cost_a_request_a_page(petrel, proxy):
    pretend_to_hold(proxy, [f"data/a/{number}.jpg" for number in range(100_000)])
    assert requests_of(petrel, proxy, SEARCHES[0]) == ("100000", 100)
    assert requests_of(petrel, proxy, SEARCHES[1]) == ("100000", 101)
    assert requests_of(petrel, proxy, "shutil.rmtree(ROOT + '/data')") == ("", 200)


@pytest.mark.slow
def test_the_servers_own_pages(petrel, bucket, proxy):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: bucket.put(f"data/a/{number}.jpg", b""), range(1100)))
    for search in SEARCHES:
        found, requests = requests_of(petrel, proxy, search)
        assert found == "1100" and requests <= 12, search
    assert requests_of(petrel, proxy, "shutil.rmtree(ROOT + '/data')") == ("", 4)
    assert bucket.keys() == []


def test_keys_from_a_listing_stay_inside_the_copy_and_the_cache(petrel, run, proxy):
    odd = ["../escaped", "../../escaped", "a/../../escaped", "/escaped", "a//escaped", "./escaped"]
    pretend_to_hold(proxy, [f"data/{name}" for name in (*odd, "a/fine", "x" * 900)])
    code = """
        import shutil
        from autopatch.storage.fs import local_copies
        from autopatch.storage import location
        try:
            shutil.copytree(ROOT + "/data", "deep/er/copy")
        except shutil.Error as error:
            print("File name too long" in str(error))
        with local_copies.read_file(location.locate(f"{ROOT}/data/{'x' * 900}")) as path:
            print(path.startswith(os.environ["AUTOPATCH_CACHE_DIR"]) and "xx" not in path)
    """
    result = petrel(code)
    assert result.stdout == "True\nTrue\n" and "no path can name" in result.stderr
    assert [str(path.relative_to(run.cwd)) for path in run.cwd.rglob("*") if path.is_file()] == ["deep/er/copy/a/fine"]
    assert not list(run.folder.parent.rglob("escaped"))


def test_a_folder_is_not_a_prefix_of_its_neighbours(petrel, bucket):
    neighbours = ["ckpt-1.txt", "ckpt-10/a", "ckpt-2-best/a"]
    for key in ("ckpt-1/a", "ckpt-2/a", *neighbours):
        bucket.put(key, b"x")
    petrel("import shutil; shutil.rmtree(ROOT + '/ckpt-1'); os.rename(ROOT + '/ckpt-2', ROOT + '/moved')")
    assert bucket.keys() == [*neighbours, "moved/a"]


def test_parts_grow_so_that_a_terabyte_fits():
    sizes = [upload.part_size(number) for number in range(1, 10_001)]
    assert sum(sizes) > 5 * 2**40 and min(sizes) >= 5 * 2**20 and max(sizes) <= 5 * 2**30


def test_objects_too_large_for_one_copy_are_copied_in_parts(petrel, bucket, proxy):
    """With the limit of 5 GiB, and the parts, scaled down."""
    content = bytes(range(256)) * 70_000
    bucket.client.put_object(Bucket=bucket.name, Key="a/large", Body=content, ContentType="text/x-mine")
    petrel("""
        import shutil
        from autopatch.storage import location, stores
        from autopatch.storage.writes import upload
        stores.server_of(location.locate(ROOT)).capabilities.largest_copy = upload._COPY_PART = 7_000_000
        time = os.path.getmtime(ROOT + "/a/large")
        os.rename(ROOT + "/a", ROOT + "/b")
        os.rename(ROOT + "/b/large", ROOT + "/renamed")
        shutil.copy2(ROOT + "/renamed", ROOT + "/copied")
        assert os.path.getmtime(ROOT + "/copied") == time
    """)
    assert (len(proxy.of_kind("copy-part")), proxy.of_kind("copy"), proxy.bytes_fetched()) == (9, [], 0)
    assert bucket.files() == ["copied", "renamed"] and bucket.get("copied") == content
    assert bucket.client.head_object(Bucket=bucket.name, Key="copied")["ContentType"] == "text/x-mine"
