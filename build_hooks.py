"""Put the start-up files beside the package. `data_files` and `package_data` would miss editable installs."""

import os

from setuptools.command.build_py import build_py

STARTUP_FILES = ["autopatch.pth", "autopatch.start"]


class BuildWithStartupFiles(build_py):
    def run(self) -> None:
        super().run()
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.mkpath(folder)
        for name in STARTUP_FILES:
            self.copy_file(name, os.path.join(folder, name), preserve_mode=False)

    def get_source_files(self) -> list[str]:
        return [*super().get_source_files(), *STARTUP_FILES, "build_hooks.py"]
