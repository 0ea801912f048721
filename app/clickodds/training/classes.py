"""From the spellings in a label column to classes, with the positive one second."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from clickodds.errors import DataError, listing, quote
from clickodds.schemas.base import Label
from clickodds.spelling import spelled

_YES = {
    "true",
    "t",
    "yes",
    "y",
    "click",
    "clicked",
    "clicks",
    "positive",
    "pos",
    "on",
    "success",
    "pass",
    "passed",
}
_YES |= {
    "converted",
    "是",
    "有",
    "真",
    "点击",
    "點擊",
    "oui",
    "vrai",
    "ja",
    "wahr",
    "si",
    "sí",
    "sim",
    "да",
    "はい",
}
_NO = {"false", "f", "no", "n", "none", "negative", "neg", "off", "failure", "fail", "failed"}
_NO |= {"否", "无", "無", "假", "non", "faux", "nein", "falsch", "não", "нет", "いいえ"}
_NEGATION = re.compile(r"(did[ _-]?not|didn'?t|not|non|no|un|in|dis|未|不|非|没有?|沒有?|无|無)[ _-]?(.+)")
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,14})([.,]\d+)?")


def as_number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else number


def exact(label: Label) -> str:
    """One spelling for each label: 1, +1 and "1.0" agree."""
    text = spelled(label).strip()
    number = as_number(text)
    return text if number is None else str(number)


def loose(label: Label) -> str:
    """The same, less differences of case and a closing full stop."""
    return exact(exact(label).casefold().removesuffix("."))


def polarity(label: Label) -> bool | None:
    text = loose(label)
    return True if text in _YES or text == "1" else False if text in _NO or text in ("0", "-1") else None


def group(counts: Mapping[str, float]) -> dict[str, str]:
    """Map each spelling to its class's commonest. Case sets classes apart only among three or more."""
    fold = loose if len(set(map(loose, counts))) <= 2 else exact
    leaders: dict[str, str] = {}
    for spelling, _ in Counter(counts).most_common():
        leaders.setdefault(fold(spelling), spelling)
    return {spelling: leaders[fold(spelling)] for spelling in counts}


def find(label: Label, classes: Sequence[Label]) -> int | None:
    """The class that a spelling stands for. Between two, any coding of yes and no will do."""
    for fold in (exact, loose):
        if fold(label) in (folded := list(map(fold, classes))):
            return folded.index(fold(label))
    polarities = list(map(polarity, classes))
    if len(classes) == 2 and set(polarities) == {False, True} and polarity(label) is not None:
        return polarities.index(polarity(label))
    return None


def ordered(counts: Mapping[Label, float]) -> list[Label]:
    numbers = {label: as_number(loose(label)) for label in counts}
    if None not in numbers.values():
        return sorted(counts, key=lambda label: numbers[label] or 0)
    classes = sorted(counts, key=exact)
    if len(classes) > 2:
        return classes

    def claim(label: Label) -> tuple[bool, bool, bool, float]:
        other = loose(classes[classes[0] == label])
        negation = _NEGATION.fullmatch(other)
        negated = negation is not None and (
            negation[2].startswith(loose(label)) or loose(label).startswith(negation[2])
        )
        return negated, polarity(label) is True, polarity(label) is not False, -counts[label]

    return sorted(classes, key=claim)


def with_positive(classes: list[Label], positive: Label | None, label: str) -> list[Label]:
    if positive is None:
        return classes
    index = find(positive, classes)
    if index is None or len(classes) > 2:
        raise DataError(
            f"positive={quote(positive)} must be one of two classes, "
            f"but {quote(label)} holds {listing(classes)}."
        )
    return [classes[1 - index], classes[index]]
