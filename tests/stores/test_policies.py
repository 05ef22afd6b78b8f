"""A refusal names its remedy, and is taken for an absence only on evidence."""

import pytest

from tests.rigs import quirks
from tests.rigs.stores import STORES, Store

pytestmark = pytest.mark.warm


@pytest.fixture
def outcome(run):
    def outcome(*calls, **options):
        code = """
            import os, shutil, sys
            ROOT = os.environ["ROOT"]
            for call in sys.argv[1:]:
                try:
                    print(eval(call))
                except OSError as error:
                    print(type(error).__name__, error)
        """
        return run(code, *calls, features="petrel", **options).stdout.splitlines()

    return outcome


def denies(*kinds):
    return lambda request, send: quirks.DENIED if request.kind in kinds else send(request)


@pytest.mark.parametrize(
    ("store", "call", "remedy"),
    [
        ("requester-pays", "os.path.exists(ROOT + '/a')", "requester_pays=true"),
        ("requester-pays", "os.path.isdir(ROOT + '/a')", "requester_pays=true"),
        ("requester-pays", "os.listdir(ROOT)", "requester_pays=true"),
        ("needs-encryption", "open(ROOT + '/a', 'w').close()", "server_side_encryption=AES256"),
        ("needs-encryption", "os.makedirs(ROOT + '/a/b')", "server_side_encryption=AES256"),
        ("needs-encryption", "open(ROOT + '/a', 'x')", "server_side_encryption=AES256"),
    ],
)
def test_without_its_setting_the_error_names_it(on, outcome, store, call, remedy):
    on(STORES[store]._replace(options=""))
    (said,) = outcome(call)
    assert said.startswith("PermissionError") and f"AUTOPATCH_PETREL_OPTIONS={remedy}" in said


@pytest.mark.parametrize("denied", ["head get", "head get list", "head get list delete"])
def test_a_file_that_may_not_be_read_is_not_missing(on, outcome, denied):
    bucket = on(Store((denies(*denied.split()),)))
    bucket.put("run/last.pt", b"precious")
    said = outcome(*(f"{call}(ROOT + '/run/last.pt')" for call in ("os.path.exists", "os.path.isfile", "open")))
    assert [line.split()[0] for line in said] == ["PermissionError"] * 3 and "s3:GetObject" in said[0]
    assert bucket.keys() == ["run/last.pt"]


def test_nor_is_one_whose_key_may_not_be_used(on, outcome):
    """KMS refuses a GET, and lets a HEAD pass."""

    def no_kms_key(request, send):
        return quirks.DENIED if (request.kind, request.key) == ("get", "last.pt") else send(request)

    on(Store((quirks.no_listing, no_kms_key))).put("last.pt", b"precious")
    missing, locked = outcome("open(ROOT + '/none')", "open(ROOT + '/last.pt')")
    assert missing.startswith("FileNotFoundError") and locked.startswith("PermissionError")


def test_with_only_get_and_put_a_folders_marker_is_the_evidence(on, outcome):
    bucket = on(Store((quirks.no_listing, quirks.no_delete)))
    exists = "os.path.exists(ROOT + '/a/b/last.pt')"
    before, _, after = outcome(exists, "os.makedirs(ROOT + '/a/b', exist_ok=True)", exists)
    assert before.startswith("PermissionError") and "s3:ListBucket for a missing file" in before
    assert after == "False" and bucket.keys() == ["a/b/"]


def test_aws_may_say_that_only_the_listing_is_refused(on, outcome):
    def explains(request, send):
        answer = send(request)
        message = "User: me is not authorized to perform: s3:ListBucket on resource: bucket"
        return quirks.refusal(403, "AccessDenied", message) if answer[0] == 403 else answer

    on(Store((denies("put", "delete"), explains, quirks.no_listing)))
    assert outcome("os.path.isfile(ROOT + '/none')") == ["False"]


@pytest.mark.parametrize("store", ["own-prefix", "minio-own-prefix", "minio-own-prefix-lists-all"])
def test_an_empty_prefix_of_ones_own(on, outcome, store):
    bucket = on(STORES[store]._replace(root=""))
    mine = "ROOT + '/users/me"
    calls = [
        f"os.path.exists({mine}')",
        f"os.path.exists({mine}/a/b')",
        f"os.makedirs({mine}')",
        f"os.listdir({mine}')",
    ]
    *inside, outside = outcome(*calls, "os.makedirs(ROOT + '/users/you/a', exist_ok=True)")
    assert inside == ["False", "False", "None", "[]"] and outside.startswith("PermissionError")
    assert bucket.keys() == ["users/me/"]


@pytest.mark.parametrize("call", ["os.replace", "shutil.move"])
@pytest.mark.parametrize("target", ["ROOT + '/b'", "'b'"], ids=["bucket", "disk"])
def test_a_rename_that_could_not_delete_changes_nothing(on, outcome, run, call, target):
    bucket = on("minio-no-delete")
    bucket.put("a", b"new"), bucket.put("b", b"old")
    (said,) = outcome(f"{call}(ROOT + '/a', {target})")
    assert "s3:DeleteObject" in said and "nothing was changed" in said
    assert {key: bucket.get(key) for key in bucket.keys()} == {"a": b"new", "b": b"old"}  # noqa: SIM118
    assert not list(run.cwd.iterdir())


@pytest.mark.parametrize("store", ["no-listing", "minio-no-listing"])
def test_without_listings_links_and_markers_still_count(on, outcome, store):
    bucket = on(store)
    outcome("os.makedirs(ROOT + '/run/5')", "os.symlink('5', ROOT + '/run/latest')", "open(ROOT + '/f', 'w').close()")
    through_link = ["open(ROOT + '/run/latest/a', 'w').write('x')", "open(ROOT + '/run/latest/a').read()"]
    over_a_folder = ["open(ROOT + '/run/5', 'w')", "os.rename(ROOT + '/f', ROOT + '/run/5')", "open(ROOT + '/run/5')"]
    assert [line.split()[0] for line in outcome(*through_link, *over_a_folder)] == [
        "1",
        "x",
        *["IsADirectoryError"] * 3,
    ]
    assert bucket.files() == ["f", "run/5/a", "run/latest"]


def hides(is_hidden):
    return lambda request, send: (
        quirks.DENIED if request.method in ("GET", "HEAD") and is_hidden(request.key) else send(request)
    )


@pytest.mark.parametrize(
    ("others", "is_hidden"),
    [((quirks.ignores_conditions,), lambda key: key.endswith(".log")), ((), lambda key: key == "run/a.log")],
    ids=["by its suffix", "by its name"],
)
def test_an_append_never_replaces_a_log_that_it_may_not_read(on, run, others, is_hidden):
    bucket = on(Store((quirks.no_listing, hides(is_hidden), *others)))
    bucket.put("run/", b""), bucket.put("run/a.log", b"old")
    done = run(f"with open('{bucket.url}/run/a.log', 'a') as log: log.write('x')", features="petrel", check=False)
    assert "PermissionError" in done.stderr and "s3:GetObject" in done.stderr and bucket.get("run/a.log") == b"old"


def test_a_policy_that_allows_no_trial_gets_a_warning(on, run):
    bucket = on(Store((lambda request, send: quirks.DENIED if request.key.startswith(".") else send(request),)))
    done = run(f"with open('{bucket.url}/a.log', 'a') as log: log.write('x')", features="petrel")
    assert "whether it obeys conditional writes is not known" in done.stderr and bucket.get("a.log") == b"x"


@pytest.mark.parametrize("option", ["kms_key_id=mistyped", "storage_class=MISTYPED"])
def test_an_option_that_the_server_rejects_is_named(on, outcome, option):
    on(Store(options=option))
    (said,) = outcome("open(ROOT + '/a', 'w').close()")
    assert said.startswith("OSError") and option.partition("=")[0] in said
