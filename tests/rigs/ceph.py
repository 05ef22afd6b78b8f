"""A one-node Ceph in memory, on loopback over HTTP and TLS. Needs Debian's ceph-mon, ceph-osd and radosgw."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY, aws_environment, free_port, wait_until_up

_CONFIGURATION = """\
[global]
fsid = {fsid}
mon_host = [{monitor}]
public_addr = 127.0.0.1
cluster_addr = 127.0.0.1
ms_bind_msgr1 = false
ms_mon_client_mode = crc
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
admin_socket =
run_dir = {folder}
crash_dir = {folder}
log_file = {folder}/$name.log
mon_cluster_log_file = {folder}/cluster.log
mon_data = {folder}/mon
mon_data_avail_crit = 0
paxos_propose_interval = 0.02
osd_data = {folder}/osd
osd_objectstore = memstore
memstore_device_bytes = 17179869184
osd_pool_default_size = 1
osd_pool_default_pg_num = 1
osd_pool_default_pgp_num = 1
osd_crush_chooseleaf_type = 0
rgw_data = {folder}/rgw
rgw_frontends = beast endpoint=127.0.0.1:{port} ssl_endpoint=127.0.0.1:{tls_port} tcp_nodelay=1 \
ssl_certificate={folder}/certificate.pem ssl_private_key={folder}/key.pem
rgw_thread_pool_size = 32
rgw_override_bucket_index_max_shards = 1
"""


def make_certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    certificate, key = Path(folder, "certificate.pem"), Path(folder, "key.pem")
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=127.0.0.1"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *request], check=True, capture_output=True)
    return certificate, key


class Ceph:
    kind = "ceph"

    def __init__(self, folder, tls):
        self.folder, self.tls = Path(folder), tls
        self.port, self.tls_port = free_port(), free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self._daemons = []

    def environment(self):
        if not self.tls:
            return aws_environment(self.endpoint)
        return aws_environment(f"https://127.0.0.1:{self.tls_port}") | {"AWS_CA_BUNDLE": self.certificate}

    def __enter__(self):
        for name in ("mon", "osd", "rgw"):
            (self.folder / name).mkdir(parents=True)
        self.certificate, _ = make_certificate(self.folder)
        fsid, osd, monitor = uuid.uuid4(), uuid.uuid4(), f"v2:127.0.0.1:{free_port()}"
        (self.folder / "ceph.conf").write_text(_CONFIGURATION.format(fsid=fsid, monitor=monitor, **vars(self)))
        monmap = self.folder / "monmap"
        try:
            self._call("monmaptool", "--create", "--fsid", fsid, "--addv", "a", f"[{monitor}]", monmap)
            self._call("ceph-mon", "--mkfs", "-i", "a", "--monmap", monmap)
            self._start("ceph-mon", "-f", "-i", "a", "--public-addr", monitor)
            self._call("/usr/bin/python3", shutil.which("ceph"), "osd", "new", osd)
            self._call("ceph-osd", "-i", "0", "--mkfs", "--osd-uuid", osd)
            self._start("ceph-osd", "-f", "-i", "0")
            user = ["--uid", "test", "--display-name", "test", "--max-buckets", "0"]
            self._call("radosgw-admin", "user", "create", *user, "--access-key", ACCESS_KEY, "--secret", SECRET_KEY)
            wait_until_up(self._start("radosgw", "-f"), self.endpoint, self.folder / "output.log")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for daemon in self._daemons:
            daemon.kill()
            daemon.wait()

    def _start(self, *command):
        environment = {"PATH": os.environ["PATH"], "CEPH_CONF": str(self.folder / "ceph.conf")}
        with (self.folder / "output.log").open("ab") as log:
            self._daemons.append(subprocess.Popen(map(str, command), env=environment, stdout=log, stderr=log))
        return self._daemons[-1]

    def _call(self, *command):
        if self._start(*command).wait(timeout=120):
            raise RuntimeError(f"{command[0]} failed:\n{(self.folder / 'output.log').read_text()}")
