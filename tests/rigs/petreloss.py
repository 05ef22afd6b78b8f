"""A `petreloss.conf` whose clusters are on loopback."""

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY


def write_conf(path, endpoint, name="lab"):
    """The default cluster is at `endpoint`. So is `denied`, with a wrong key. Nothing listens at `down`."""
    path.write_text(f"""
        [DEFAULT]
        default_cluster = {name}
        host_base = {endpoint}
        access_key = {ACCESS_KEY}
        secret_key = {SECRET_KEY}
        [{name}]
        [denied]
        secret_key = wrong-secret
        [down]
        host_base = http://127.0.0.1:9
        get_retry_max = 0
    """)
    return path
