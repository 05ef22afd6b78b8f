"""Keys that expire, as a role's do."""

import json
import time

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY


def write_credential_process(home, *, seconds_left, command="cat"):
    """Have botocore get the keys from `command`, which is given the file that holds them."""
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_left))
    answer = {"Version": 1, "AccessKeyId": ACCESS_KEY, "SecretAccessKey": SECRET_KEY, "Expiration": expiry}
    (home / "keys.json").write_text(json.dumps(answer))
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text(f"[default]\ncredential_process = {command} {home}/keys.json\n")
