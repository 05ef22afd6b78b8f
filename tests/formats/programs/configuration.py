"""Libraries that change the working directory."""

import os
import sys
from pathlib import Path

import hydra
import jsonargparse

ROOT = os.environ["ROOT"]


def save_and_parse():
    os.makedirs(f"{ROOT}/conf")
    Path(ROOT, "conf/names.txt").write_text("cat dog")
    Path(ROOT, "conf/in.yaml").write_text("lr: 0.5\nnames: names.txt\n")
    parser = jsonargparse.ArgumentParser()
    parser.add_argument("--config", action="config")
    parser.add_argument("--lr", default=0.1, type=float)
    parser.add_argument("--names", type=jsonargparse.typing.Path_fr)
    options = parser.parse_args(["--config", f"{ROOT}/conf/in.yaml"])
    print(options.lr, Path(options.names.absolute).read_text())
    parser.save(options, Path(ROOT, "conf/out.yaml"))
    print(Path(ROOT, "conf/out.yaml").read_text(), os.listdir())


def start_runs():
    @hydra.main(version_base=None, config_path=None)
    def train(options):
        Path("result.txt").write_text(str(options.lr))
        print(sorted(os.listdir()), os.listdir(hydra.utils.get_original_cwd()))

    sys.argv[1:] = f"-m +lr=1,2 hydra.job.chdir=true hydra.sweep.dir={ROOT}/sweep hydra/hydra_logging=disabled".split()
    train()
