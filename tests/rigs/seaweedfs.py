"""SeaweedFS on loopback, whose folders are real."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.rigs.s3_server import ACCESS_KEY, SECRET_KEY, TOOLS, aws_environment, free_port, wait_until_up


def find_weed():
    return shutil.which("weed") or shutil.which("weed", path=TOOLS / "seaweedfs" / "bin")


class SeaweedFS:
    kind = "seaweedfs"

    def __init__(self, folder):
        self.folder = Path(folder)
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        users = self.folder / "users.json"
        users.write_text(json.dumps({"identities": [{"name": "test", "credentials": [keys], "actions": ["Admin"]}]}))
        options = {"dir": self.folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
        for part in ("master", "volume", "filer", "s3"):
            options |= {f"{part}.port": free_port(), f"{part}.port.grpc": free_port()}
        options |= {"s3": "true", "s3.port": self.port, "s3.port.iceberg": 0, "s3.config": users}
        # Each bucket takes volumes of its own.
        options |= {"volume.max": 10_000, "master.volumeSizeLimitMB": 512, "volume.minFreeSpace": 0}
        options |= {
            "master.raftHashicorp": "true",
            "master.electionTimeout": "100ms",
            "master.heartbeatInterval": "50ms",
        }
        self._ports = [value for name, value in options.items() if ".port" in name]
        command = [find_weed(), "server", *(f"-{name}={value}" for name, value in options.items())]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=output, stderr=output)
        wait_until_up(self.process, self.endpoint + "/status", log)
        return self

    def environment(self):
        return aws_environment(self.endpoint)

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        for port in self._ports:  # no option moves these
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()
