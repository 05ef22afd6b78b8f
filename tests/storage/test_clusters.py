"""Which server, keys and options a location gets. Nothing is sent."""

import os

import pytest

from autopatch.storage.configuration import options, serving
from autopatch.storage.configuration.vendors import VENDORS
from autopatch.storage.location import locate, locate_recorded
from autopatch.storage.schemes import VENDOR_SCHEMES
from autopatch.storage.stores import address
from autopatch.storage.stores.s3 import config

AWS = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_ACCESS_KEY_ID": "aws", "AWS_SECRET_ACCESS_KEY": "hidden"}
OBS = {"OBS_ACCESS_KEY_ID": "id", "OBS_SECRET_ACCESS_KEY": "hidden"}
OSS = {"OSS_ACCESS_KEY_ID": "id", "OSS_ACCESS_KEY_SECRET": "hidden"}
COS = {"TENCENTCLOUD_SECRET_ID": "id", "TENCENTCLOUD_SECRET_KEY": "hidden"}
GS = {"GS_ACCESS_KEY_ID": "id", "GS_SECRET_ACCESS_KEY": "hidden"}
R2 = {"R2_ACCESS_KEY_ID": "id", "R2_SECRET_ACCESS_KEY": "hidden"}
SITE = "host_base = http://127.0.0.1:1\naccess_key = site\nsecret_key = hidden\n"
KEYS = "access_key = id\nsecret_key = hidden\n"
HUAWEI = "https://obs.cn-north-4.myhuaweicloud.com"


@pytest.fixture(autouse=True)
def configure(monkeypatch, tmp_path):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for module, name in ((config, "_clusters"), (config, "_last_good"), (serving, "_configured")):
        monkeypatch.setattr(module, name, type(getattr(module, name))())

    def configure(conf=None, **variables):
        if conf is not None:
            (tmp_path / "petreloss.conf").write_text(conf)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    configure(HOME=str(tmp_path), AWS_EC2_METADATA_DISABLED="true", **AWS)
    return configure


def cluster(prefix):
    return config.cluster_of(locate_recorded(f"{prefix}://bucket/key"))


def refusal(prefix):
    with pytest.raises(OSError, match="Errno 22") as caught:
        cluster(prefix)
    assert "hidden" not in str(caught.value)
    return str(caught.value)


def test_the_two_tables_name_the_same_schemes():
    assert tuple(VENDORS) == VENDOR_SCHEMES


@pytest.mark.parametrize(
    ("scheme", "variables", "expected"),
    [
        ("obs", OBS | {"OBS_REGION": "cn-north-4"}, f"{HUAWEI} cn-north-4 True"),
        ("obs", OBS | {"OBS_ENDPOINT": "obs.cn-north-4.myhuaweicloud.com/"}, f"{HUAWEI} cn-north-4 True"),
        ("obs", OBS | {"OBS_ENDPOINT": "127.0.0.1:9"}, "http://127.0.0.1:9 us-east-1 False"),
        ("obs", OBS | {"OBS_ENDPOINT": "https://[::1]:9", "OBS_REGION": "a-1"}, "https://[::1]:9 a-1 False"),
        ("obs", OBS | {"OBS_ENDPOINT": "http://localhost"}, "http://localhost us-east-1 False"),
        ("oss", OSS | {"OSS_REGION": "oss-cn-beijing"}, "https://s3.oss-cn-beijing.aliyuncs.com cn-beijing True"),
        (
            "oss",
            OSS | {"OSS_ENDPOINT": "oss-cn-beijing-internal.aliyuncs.com"},
            "https://oss-cn-beijing-internal.aliyuncs.com cn-beijing True",
        ),
        ("cos", COS | {"COS_REGION": "ap-beijing"}, "https://cos.ap-beijing.myqcloud.com ap-beijing True"),
        ("gs", GS, "https://storage.googleapis.com auto False"),
        ("r2", R2 | {"CLOUDFLARE_ACCOUNT_ID": "0a1"}, "https://0a1.r2.cloudflarestorage.com auto False"),
    ],
)
def test_a_vendors_variables(configure, scheme, variables, expected):
    configure(**variables, AWS_REGION="eu-west-1", AWS_SESSION_TOKEN="aws", AUTOPATCH_PETREL_OPTIONS="region=other")
    found = cluster(scheme)
    assert f"{found.endpoint} {found.region} {found.virtual_hosts}" == expected
    assert found.credentials.get_frozen_credentials()[:3] == ("id", "hidden", None)
    assert found.how_to_set("requester_pays", "true") == "put requester_pays=true in AUTOPATCH_PETREL_OPTIONS"


def test_a_token_goes_only_with_its_own_keys(configure):
    conf = f"[DEFAULT]\n{SITE}session_token = site\n[lab]\n[other]\n{KEYS}"
    configure(conf, **OBS, **COS, OBS_SECURITY_TOKEN="obs", COS_TOKEN="cos", OBS_REGION="a-1", COS_REGION="a-1")
    tokens = [cluster(each).credentials.token for each in ("obs", "cos", "lab:s3", "other:s3")]
    assert tokens == ["obs", None, "site", None]


@pytest.mark.parametrize("scheme", VENDORS)
def test_no_vendor_gets_the_keys_or_the_endpoint_of_another(configure, scheme):
    configure(f"[DEFAULT]\n{SITE}")
    assert f"set {VENDORS[scheme].keys[0].access_key}" in refusal(scheme) and f"add [{scheme}]" in refusal(scheme)


def test_a_section_is_not_completed_from_elsewhere(configure):
    shared = "region = site\nverify_ssl = no\naddress_style = path\nserver_side_encryption = aes256\n"
    configure(f"[DEFAULT]\n{SITE}{shared}[OBS]\nregion = cn-north-4\n[oss]\n{KEYS}", **OBS, OSS_REGION="a-1")
    found = cluster("obs")
    assert (found.endpoint, found.credentials, found.verify, found.virtual_hosts) == (HUAWEI, None, True, True)
    assert found.server_side_encryption == "AES256"
    assert "[oss] needs region or host_base" in refusal("oss")
    assert cluster("oss:s3").endpoint == "http://127.0.0.1:1"


def test_a_sections_keys_do_not_follow_another_scheme(configure):
    sections = "".join(f"[{name}]\nregion = a-1\naccount_id = 0a\n{KEYS}" for name in ("lab", "obs"))
    configure(f"[DEFAULT]\n{SITE}{sections}")
    for prefix in ("lab:gs", "lab:obs", "obs:gs", "obs:oss"):
        assert "seem to be another server's" in refusal(prefix)
    assert cluster("lab:r2").endpoint == "https://0a.r2.cloudflarestorage.com"
    configure(sections)
    assert cluster("lab:gs").endpoint == "https://storage.googleapis.com"


def test_other_tools_keys_are_not_passed_over(configure, capsys):
    configure(f"[gs]\nendpoint = http://127.0.0.1:1\n{KEYS}[obs]\nregion = a-1\nak = hidden\nsse = AES256\n")
    assert "write host_base" in refusal("gs") and cluster("obs")
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == [
        "access_key?",
        "server_side_encryption?",
    ]


def test_a_vendors_endpoint_holds_no_bucket(configure):
    configure(**R2, R2_ENDPOINT="https://0a.r2.cloudflarestorage.com/bucket")
    assert "must end with its host" in refusal("r2")


def test_keys_in_a_location_are_not_shown():
    assert locate("s3a://id:hidden@bucket/a").path == "s3://***@bucket/a"
    for keys in ("AKIA0123456789ABCDEF:hid/den", "id:" + "hidden/Key" * 4, "id:/" + "hidden+Key" * 4):
        assert locate(f"s3a://{keys}@bucket/a").path == "s3://***@bucket/a"
    assert locate("s3://tenant:bucket/users/me@host/a").key == "users/me@host/a"
    assert locate_recorded("r2://bucket@host:9/a").bucket == "bucket@host:9"


def test_a_region_cannot_lead_to_another_domain(configure):
    configure(**OBS, OBS_REGION="example.org:1")
    assert "letters, digits and hyphens" in refusal("obs")


@pytest.mark.parametrize(
    ("before", "port"), [(f"[lab]\n{SITE}", 1), (f"[DEFAULT]\n{SITE}", 1), (f"[DEFAULT]\n{SITE}[oss]\n", 1), ("", 9)]
)
def test_a_vendors_section_does_not_move_plain_s3(configure, before, port):
    configure(f"{before}[obs]\nregion = cn-north-4\n{KEYS}[gs]\n{KEYS}")
    assert cluster("s3").endpoint == f"http://127.0.0.1:{port}"
    listed = {each.endpoint for each in config.all_clusters()}
    assert listed == {f"http://127.0.0.1:{port}", HUAWEI, "https://storage.googleapis.com"}


def test_the_only_cluster_is_the_default_whatever_its_name(configure):
    configure(f"[obs]\n{SITE}")
    assert cluster("s3").name == "obs"


def test_spellings_of_one_server_have_one_address(configure):
    configure(f"[DEFAULT]\n{SITE}[lab]\nregion = a-1\n[obs]\nhost_base = {HUAWEI}\n", **GS)
    servers = [["s3", "S3A", "s3n", "lab:petrel"], ["obs", "obs:s3", "OBS:obs"], ["lab:obs"], ["lab:oss"], ["gs"]]
    addresses = [{address(locate(f"{prefix}://bucket/key")) for prefix in prefixes} for prefixes in servers]
    assert list(map(len, addresses)) == [1] * 5 and len(set().union(*addresses)) == 5


def test_a_scheme_is_left_to_a_library_until_a_cluster_is_set(configure, monkeypatch):
    monkeypatch.setattr(serving, "is_any_installed", lambda names: True)
    configure(OSS_ENDPOINT="http://127.0.0.1:9")
    assert not locate("oss://b/k") and not locate("gs://b/k") and locate("lab:gs://b/k")
    assert locate("s3://b/cache/gs:/c/k").key == "cache/gs:/c/k"
    configure("[GS]\nnot a line", **OSS)
    assert [locate(each).url for each in ("/work/oss:/b/k", "GS://b//k")] == ["oss://b/k", "gs://b/k"]


def chosen(found):
    return found.server_side_encryption, found.kms_key_id, found.storage_class, found.requester_pays


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("server_side_encryption=AES256,requester_pays=true", ("AES256", "", "", True)),
        (' "Server-Side-Encryption = aes256"; requester_pays=Yes,\r\n', ("AES256", "", "", True)),
        ("kms_key_id=alias/My-Key storage_class='standard-ia'", ("aws:kms", "alias/My-Key", "STANDARD_IA", False)),
        ("server_side_encryption=KMS,storage_class=Cold,requester_pays=0", ("aws:kms", "", "Cold", False)),
    ],
)
def test_options_as_people_type_them(configure, text, expected):
    configure(**GS, AUTOPATCH_PETREL_OPTIONS=text)
    assert chosen(cluster("s3")) == chosen(cluster("gs")) == expected


def test_the_nearest_option_wins(configure):
    conf = f"[DEFAULT]\n{SITE}storage_class = A\n[a]\n[b]\nserver_side_encryption = AES256\n[c]\nkms_key_id = own\n"
    configure(AUTOPATCH_PETREL_OPTIONS="kms_key_id=k,storage_class=B,address_style=virtual,get_retry_max=2")
    assert (cluster("s3").virtual_hosts, cluster("s3").attempts) == (True, 3)
    configure(conf)
    found = [chosen(cluster(f"{name}:s3"))[:3] for name in "abc"]
    assert found == [("aws:kms", "k", "A"), ("AES256", "", "A"), ("aws:kms", "own", "A")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("server_side_encyption=AES256", "did you mean server_side_encryption?"),
        ("requester_pays=true,hidden=", "entry 2 of"),
        ("kms_key_id=", "has no value"),
        ("secret_key=hidden", "cannot set secret_key"),
        ("host_base=http://hidden", "cannot set host_base"),
        ("server_side_encryption=hidden", "must be AES256"),
        ("server_side_encryption=AES256,kms_key_id=k", "needs server_side_encryption = aws:kms"),
        ("kms_key_id=a\x01b", "must be a key's id"),
        ("storage_class=A,storage_class=B", "two values"),
    ],
)
def test_a_bad_option_stops_every_cluster(configure, text, said):
    configure(**GS, AUTOPATCH_PETREL_OPTIONS=text)
    assert said in refusal("s3") and said in refusal("gs") and said in options.problems()[0]


def test_a_misspelt_key_in_the_file_gets_a_warning(configure, capsys):
    configure(f"[lab]\n{SITE}ServerSideEncryption = AES256\nenable_mc = True\n")
    cluster("s3")
    (warning,) = capsys.readouterr().err.splitlines()
    assert "did you mean server_side_encryption?" in warning
