"""DeepSpeed's launcher. Each case ends with the launcher's own arguments."""

from deepspeed.launcher.runner import main

import autopatch


def launch(name, *arguments):
    main([*arguments, "--launcher", name, "train.py"])


def launch_when_disabled(*arguments):
    autopatch.disable()
    launch("pdsh", *arguments)


def launch_with_only(feature, *arguments):
    autopatch.disable()
    with autopatch.enabled(feature):
        launch("pdsh", *arguments)
