def refuse(call: str, **is_given: bool) -> None:
    """Raise for the first argument that the program has set and the stand-in does not implement."""
    if name := next((name for name in is_given if is_given[name]), None):
        raise NotImplementedError(f"autopatch's stand-in for apex does not implement `{name}` of {call}")
