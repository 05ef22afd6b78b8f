"""For programs whose calls must fail."""


def fails(number, function, *arguments, **keywords):
    try:
        result = function(*arguments, **keywords)
    except OSError as error:
        assert error.errno == number and "s3:" in str(error), (function, error)
        return str(error)
    raise AssertionError(f"{function} gave {result!r}")
