"""What `importlib.metadata` says of a stand-in."""

import ast
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from autopatch.features.cuda_libs.loading import FOLDER


class StandInDistribution(Distribution):
    def __init__(self, name: str, source: str) -> None:
        self._name, self._source = name, source

    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        summary = "autopatch's stand-in"
        return f"Metadata-Version: 2.1\nName: {self._name}\nVersion: {self._read_version()}\nSummary: {summary}\n"

    def locate_file(self, path: Any) -> Any:
        return Path(FOLDER, path)

    def _read_version(self) -> str:
        """From the source, because importing it would import torch."""
        body = ast.parse(Path(self._source).read_bytes()).body
        values = {ast.unparse(node.targets[0]): node.value for node in body if isinstance(node, ast.Assign)}
        return str(ast.literal_eval(values["__version__"]))
