"""A `petreloss.conf` whose clusters are on loopback."""

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY


def write_conf(path, endpoint):
    """The default cluster, `lab`, is at `endpoint`. Nothing listens at `down`."""
    path.write_text(f"""
        [DEFAULT]
        default_cluster = lab
        host_base = {endpoint}
        access_key = {ACCESS_KEY}
        secret_key = {SECRET_KEY}
        [lab]
        [down]
        host_base = http://127.0.0.1:9
        get_retry_max = 0
    """)
    return path
