import matplotlib as mpl


def caption(value: object, longest: int = 36) -> str:
    """A user's name or label, made to fit a plot. A leading underscore would hide it from a legend."""
    text = "".join(character if character.isprintable() else " " for character in str(value))
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return f" {text}" if text.startswith("_") else text


def ink() -> str:
    """The theme's colour for text, and for lines that stand for no class."""
    return str(mpl.rcParams["text.color"])
