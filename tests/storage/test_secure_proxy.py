import pytest

from tests.rigs.ceph import make_certificate
from tests.rigs.web_server import ForwardProxy


@pytest.mark.any_server
def test_a_bucket_is_reached_through_a_proxy_that_speaks_tls(petrel, bucket, tmp_path):
    bucket.put("a", b"content")
    with ForwardProxy(certificate := make_certificate(tmp_path)) as proxy:
        env = {"http_proxy": proxy.url, "AWS_CA_BUNDLE": certificate[0]}
        assert petrel("print(open(ROOT + '/a').read())", env=env).stdout == "content\n"
    assert [each.target for each in proxy.requests] == [f"{bucket.endpoint}/{bucket.name}/a"]
