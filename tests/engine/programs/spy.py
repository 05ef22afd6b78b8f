"""A plug-in that passes each call on, and notes it."""

from autopatch import patch

calls = []


@patch(
    "shapes:function",
    "shapes:old",
    "shapes:fails",
    "shapes:Reader",
    "shapes:Box.method",
    "shapes:Box.make",
    "shapes:Box.plain",
    "shapes:Box.size",
    "shapes:Box.inherited",
    "os:stat",
    "io:open",
    aliases=["builtins:open"],
)
def spy(original, *args, **kwargs):
    calls.append(original.__name__)
    return original(*args, **kwargs)
