"""Prints the exit codes of children that were forked while another thread switched a patch."""

import forks
import plug_shout
import toy

import autopatch


def switch():
    with autopatch.enabled(plug_shout.upper_case):
        pass


@autopatch.patch("toy:greet")
def constant(greet):
    return "child"


def child():
    autopatch.enable(constant)
    return toy.greet().lower() == "child"


switch()
print(forks.fork_during(switch, child))
