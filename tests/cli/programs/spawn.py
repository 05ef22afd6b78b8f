"""Greet in this process and in a spawned child, and show the warning filters that Python was given."""

import multiprocessing
import sys

import toy

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(toy.greet(), pool.apply(toy.greet, ["child"]), sys.warnoptions)
