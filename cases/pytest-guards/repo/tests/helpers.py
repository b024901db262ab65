def same(actual, expected):
    if actual != expected:
        raise AssertionError(f"{actual} is not {expected}")
