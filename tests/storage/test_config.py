"""petreloss.conf and the AWS chain, as people really set them up."""

import json
import sys
from pathlib import Path

import pytest

from tests.rigs.ceph import make_certificate
from tests.rigs.credentials import write_credential_process
from tests.rigs.petreloss import write_conf
from tests.rigs.proxy import Proxy, after, s3_error
from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY, free_port

pytestmark = pytest.mark.warm

NO_AWS = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"])
NO_AWS["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9"
READ = "print(open(sys.argv[1] + ROOT + '/a').read())"
CONF = """\
[DEFAULT]
enable_mc = True
default_cluster = one

[one]
host_base = {endpoint}
access_key = {key}
secret_key = {secret}

[two]
boto = True
host_base = {endpoint}
access_key = {key}
secret_key = {secret}

[mc]
mc_key_cb = sha512
"""


@pytest.fixture
def conf(bucket):
    bucket.put("a", b"hello")
    return CONF.format(endpoint=bucket.endpoint, key=ACCESS_KEY, secret=SECRET_KEY)


WAYS_TO_SAVE = {
    "plain": lambda conf: conf.encode(),
    "bom-crlf": lambda conf: conf.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda conf: conf.encode("utf-16"),
    "gbk-comment": lambda conf: ("# 集群\n" + conf).encode("gbk"),
    "indented": lambda conf: "".join(f"{' ' * (n % 3)}{line}  \n" for n, line in enumerate(conf.splitlines())).encode(),
    "lower-default": lambda conf: conf.replace("[DEFAULT]", "[default]").encode(),
    "no-scheme": lambda conf: conf.replace("http://", "").encode(),
    "trailing-slash": lambda conf: conf.replace("\naccess_key", "/\naccess_key").encode(),
    "endpoint-url": lambda conf: conf.replace("host_base", "endpoint_url").encode(),
    "quotes": lambda conf: conf.replace(SECRET_KEY, f'"{SECRET_KEY}"').replace(ACCESS_KEY, f"'{ACCESS_KEY}'").encode(),
    "comments": lambda conf: conf.replace("\n\n", "  # mine\n; note\n").encode(),
    "colons": lambda conf: conf.replace(" = ", ": ").encode(),
    "inherited": lambda conf: (
        conf.replace("enable_mc = True", f"secret_key={SECRET_KEY}").replace(f"secret_key = {SECRET_KEY}", "").encode()
    ),
}


@pytest.mark.parametrize("name", WAYS_TO_SAVE)
def test_every_way_of_saving_the_file_reads_the_same(petrel, run, conf, name):
    (run.home / "saved").write_bytes(WAYS_TO_SAVE[name](conf))
    code = 'print(*(open(f"{cluster}{ROOT}/a").read() for cluster in ("", "one:", "two:")))'
    result = petrel(code, env=NO_AWS | {"AUTOPATCH_PETREL_CONF": "~/saved"})
    assert result.stdout == "hello hello hello\n", result.stderr


@pytest.mark.parametrize("secret", ["a%b%%c", "%(x)s", "a#b;c", "a=b:c/+", "it's", '"a # b"'])
def test_a_secret_is_taken_as_written(secret):
    from autopatch.storage.configuration import petreloss

    _, clusters = petreloss.parse(f"[c]\nsecret_key = {secret}\n".encode())
    assert clusters["c"]["secret_key"] == secret.strip('"')


def test_the_file_at_home_wins_over_the_aws_variables(petrel, run, conf):
    (run.home / "petreloss.conf").write_text(conf)
    assert petrel(READ, "", env={"AWS_ENDPOINT_URL": "http://127.0.0.1:9"}).stdout == "hello\n"


@pytest.mark.parametrize(
    ("old", "new", "cluster", "said"),
    [
        ("", "", "three:", "unknown cluster 'three'; it has one, two"),
        ("default_cluster = one", "", "", "set default_cluster"),
        ("host_base", "host", "", "[one] has no host_base"),
        ("access_key", "access", "", "needs both access_key and secret_key"),
        ("secret_key = ", "", "", "line 8 is neither"),
        ("enable_mc = True", "verify_ssl = perhaps", "", "verify_ssl of [DEFAULT] must be True or False"),
        ("http://", f"http://me:{SECRET_KEY}@", "", "host_base of [one] must look like"),
    ],
)
def test_a_mistake_in_the_file_is_named(petrel, run, conf, old, new, cluster, said):
    (run.home / "petreloss.conf").write_text(conf.replace(old, new))
    result = petrel("os.path.exists(sys.argv[1] + ROOT + '/a')", cluster, check=False)
    assert result.returncode == 1
    assert said in result.stderr
    assert SECRET_KEY not in result.stderr


def test_certificates_are_verified_unless_the_file_says_not_to(petrel, run, bucket, conf):
    certificate, key = make_certificate(run.home)
    with Proxy(bucket.endpoint, (certificate, key)) as proxy:
        conf = conf.replace(bucket.endpoint, proxy.endpoint).replace("boto = True", "verify_ssl = False")
        (run.home / "petreloss.conf").write_text(conf)
        assert "set verify_ssl = False under [one]" in petrel(READ, "one:", check=False).stderr
        assert petrel(READ, "one:", env={"AWS_CA_BUNDLE": certificate}).stdout == "hello\n"
        assert petrel(READ, "two:").stdout == "hello\n"


def test_a_named_file_that_is_missing_is_an_error(petrel):
    result = petrel(READ, "", env={"AUTOPATCH_PETREL_CONF": "~/typo.conf"}, check=False)
    assert "cannot read AUTOPATCH_PETREL_CONF=" in result.stderr


def test_aws_profile_with_its_own_endpoint(petrel, run, bucket):
    bucket.put("a", b"hello")
    (run.home / ".aws").mkdir()
    (run.home / ".aws/config").write_text(f"[profile lab]\nregion = us-east-1\nendpoint_url = {bucket.endpoint}\n")
    keys = f"[lab]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    (run.home / ".aws/credentials").write_text(keys)
    assert petrel(READ, "", env=NO_AWS | {"AWS_ENDPOINT_URL": None, "AWS_PROFILE": "lab"}).stdout == "hello\n"


def test_credentials_that_expire_are_fetched_again(petrel, run, bucket):
    bucket.put("a", b"hello")
    calls, helper = run.home / "calls", run.home / "keys.py"
    helper.write_text(f"import sys; open({str(calls)!r}, 'a').write('x'); print(open(sys.argv[1]).read())")
    # They expire within botocore's margin.
    write_credential_process(run.home, seconds_left=300, command=f"{sys.executable} -S {helper}")
    code = f"""
        for _ in range(2):
            print(open(ROOT + "/a").read(), os.path.getsize({str(calls)!r}))
    """
    first, second = petrel(code, env=NO_AWS | {"AWS_ENDPOINT_URL": bucket.endpoint}).stdout.splitlines()
    assert first.startswith("hello") and second.startswith("hello")
    assert int(second.split()[1]) > int(first.split()[1])


def test_a_public_bucket_needs_no_keys(petrel, bucket):
    bucket.put("a", b"hello")
    allow = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject"]}
    policy = {"Version": "2012-10-17", "Statement": [allow | {"Resource": [f"arn:aws:s3:::{bucket.name}/*"]}]}
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))
    assert petrel(READ, "", env=NO_AWS | {"AWS_ENDPOINT_URL": bucket.endpoint}).stdout == "hello\n"


def test_a_bucket_in_another_region_is_found(petrel, bucket, proxy):
    bucket.put("a", b"hello")
    body = b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>us-east-1</Region></Error>"
    proxy.spoil("get", lambda exchange: exchange.answer(400, {}, body))
    assert petrel(READ + "\n" + READ, "", env={"AWS_DEFAULT_REGION": "eu-west-1"}).stdout == "hello\nhello\n"
    regions = [request.headers["authorization"].split("/")[2] for request in proxy.requests]
    assert regions == ["eu-west-1", "us-east-1", "us-east-1"]


def test_keys_that_were_rotated_on_disk_are_picked_up(petrel, bucket, proxy):
    bucket.put("a", b"hello")
    proxy.spoil("get", s3_error(400, "ExpiredToken"), skip=1)
    code = f"""
        os.environ["AWS_ACCESS_KEY_ID"], right = "old", os.environ["AWS_ACCESS_KEY_ID"]
        try:
            open(ROOT + "/a")
        except PermissionError:
            os.environ["AWS_ACCESS_KEY_ID"] = right
        {READ}
    """
    assert petrel(code, "").stdout == "hello\n"


def test_a_conf_that_is_missing_while_it_is_rotated_fails_no_request(petrel, run, bucket, proxy):
    bucket.put("a", b"hello")
    proxy.spoil("get", s3_error(400, "ExpiredToken"), skip=1)
    conf = write_conf(run.folder / "rotated.conf", proxy.endpoint)
    code = f"""
        open(ROOT + "/a").close()
        os.remove(os.environ["AUTOPATCH_PETREL_CONF"])
        {READ}
    """
    assert petrel(code, "", env={"AUTOPATCH_PETREL_CONF": conf}).stdout == "hello\n"


EVERY_WAY_IN = Path(__file__).with_name("programs") / "every_way_in.py"


@pytest.mark.parametrize("wrong", ["secret", "key", "bucket", "cluster", "endpoint"])
def test_a_wrong_setting_is_a_clear_error_and_never_a_local_folder(petrel, run, bucket, s3_server, wrong):
    if wrong in ("secret", "key") and s3_server.kind == "moto":
        pytest.skip("moto accepts any key")
    nowhere = f"http://127.0.0.1:{free_port()}"
    root, env, said = {
        "secret": ("", {"AWS_SECRET_ACCESS_KEY": "wrong" + SECRET_KEY}, "PermissionError [Errno 13] http"),
        "key": ("", {"AWS_ACCESS_KEY_ID": "wrong"}, "rejects the credentials"),
        "bucket": ("s3://no-such-bucket", {}, "FileNotFoundError [Errno 2] there is no bucket 'no-such-bucket'"),
        "cluster": (f"typo:{bucket.url}", {}, "unknown cluster 'typo'"),
        "endpoint": ("", {"AWS_ENDPOINT_URL": nowhere, "AWS_MAX_ATTEMPTS": 2}, f"no answer from {nowhere}"),
    }[wrong]
    result = petrel(EVERY_WAY_IN, root, env=env)
    assert result.stdout and all(said in line for line in result.stdout.splitlines()), result.stdout
    assert SECRET_KEY not in result.stdout + result.stderr
    assert not list(run.cwd.iterdir())


def test_an_endpoint_that_never_answered_is_not_tried_for_long(petrel):
    env = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "AUTOPATCH_LOG": "info"}
    result = petrel(READ, "", env=env, check=False)
    assert "ConnectionRefusedError" in result.stderr
    assert result.stderr.count("trying again") <= 5


def test_no_secret_reaches_a_program_that_logs_everything(petrel, bucket):
    code = """
        import logging
        logging.basicConfig(level=logging.DEBUG)
        open(ROOT + "/a")
    """
    result = petrel(code, env={"AWS_SESSION_TOKEN": "dummytoken", "AUTOPATCH_LOG": "debug"}, check=False, warm=False)
    assert "Error: [Errno" in result.stderr
    assert SECRET_KEY not in result.stderr and "dummytoken" not in result.stderr


def test_credentials_that_were_missing_for_a_moment_are_looked_for_again(petrel, run, bucket, proxy):
    bucket.put("a", b"hello")
    keys = f"[default]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    proxy.spoil("get", after(lambda: (run.home / "keys").write_text(keys)))
    env = NO_AWS | {"AWS_ENDPOINT_URL": proxy.endpoint, "AWS_SHARED_CREDENTIALS_FILE": run.home / "keys"}
    assert petrel(READ, "", env=env).stdout == "hello\n"


def test_a_program_for_credentials_may_run_in_the_middle_of_an_upload(petrel, run, bucket):
    """Starting it must not set off another upload, which would wait for the same credentials."""
    write_credential_process(run.home, seconds_left=300)  # so every request asks again
    code = "with open(ROOT + '/log', 'w') as file: file.write('line')"
    petrel(code, features="petrel,async-save", env=NO_AWS | {"AWS_ENDPOINT_URL": bucket.endpoint}, timeout=60)
    assert bucket.get("log") == b"line"
