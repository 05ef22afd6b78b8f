"""Prints the places that do not hold their first object after the named features were turned on and off."""

import sys

import autopatch
from autopatch.cli.survey import survey
from autopatch.engine import slots
from autopatch.engine.wrapper import is_wrapper

list(survey(sys.argv[1:]))
places = list(filter(slots.exists, slots._known))
autopatch.disable()
before = [slots._Slot(place) for place in places]
assert not [place for place, slot in zip(places, before, strict=True) if is_wrapper(slot.function)]
with autopatch.enabled(*sys.argv[1:]):
    assert is_wrapper(open)
print([place for place, slot in zip(places, before, strict=True) if slots._Slot(place).content is not slot.content])
