"""The steps of scripts/demo, once its environment is set up."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rigs.s3_server import S3Server, aws_environment, boto3_client

TRAIN = Path(__file__).resolve().parents[1] / "examples" / "train.py"
BUCKET = "demo"
LOCATION = f"s3://{BUCKET}/run"


def say(step: str) -> None:
    print(f"\n==> {step}", flush=True)


def train(location: str, home: Path, variables: dict[str, str], kill_at: str | None = None) -> str:
    """Run the example and return its last line. A home of its own keeps it from any real bucket's configuration."""
    home.mkdir()
    environment = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    environment |= {"HOME": str(home), "AUTOPATCH_CACHE_DIR": str(home / "cache"), **variables}
    prefix = f"AUTOPATCH={variables['AUTOPATCH']} " if variables else ""
    print(f"$ {prefix}python examples/train.py {location}", flush=True)
    line = ""
    command = [sys.executable, str(TRAIN), location]
    with subprocess.Popen(command, env=environment, cwd=home, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            if kill_at and line.startswith(kill_at):
                process.kill()
                print("(killed)")
                return line
    if process.returncode:
        sys.exit(f"error: the example ended with status {process.returncode}")
    return line


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, S3Server(Path(folder, "s3")) as server:
        client = boto3_client(server.endpoint)
        client.create_bucket(Bucket=BUCKET)
        variables = aws_environment(server.endpoint) | {"AUTOPATCH": "npu,petrel"}

        say(f"Train into a bucket on {server.kind} at {server.endpoint}, and kill the job after three epochs")
        train(LOCATION, Path(folder, "first-node"), variables, kill_at="epoch 3")

        say("Run it again with an empty cache, as on another node")
        resumed = train(LOCATION, Path(folder, "second-node"), variables)

        say("The bucket, as boto3 lists it")
        for entry in client.list_objects_v2(Bucket=BUCKET)["Contents"]:
            print(f"{entry['Size']:>9,}  s3://{BUCKET}/{entry['Key']}")

        say("For comparison, train on a disk, without autopatch and without a break")
        if train("run", Path(folder, "disk"), {}) != resumed:
            sys.exit("error: the weights differ")
        say("The weights are identical")


if __name__ == "__main__":
    main()
