def spelled(value: object) -> str:
    """A value as a CSV file holds it: True is "true", and 7.0 is "7"."""
    if isinstance(value, bool):
        return str(value).lower()
    # From 1e21 a spreadsheet writes an exponent.
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    return str(value)
