"""Two patch functions of one name, turned on together and off in turn."""

import toy
import toy.core

import autopatch

original = toy.greet


def suffix(text):
    @autopatch.patch("toy:greet")
    def add(greet):
        return greet() + text

    return add


one, two = suffix("1"), suffix("2")
print(toy.greet())
autopatch.enable(one, two)
print(sorted(toy.greet()[-2:]))
autopatch.disable(one)
print(toy.greet())
autopatch.disable(two)
print(toy.greet is original)
