"""A confidence, as other tools and people write it."""

from vaultbrain.errors import InvalidInput
from vaultbrain.records import spelling

_WORDS = {
    **dict.fromkeys(("very high", "certain", "near certain"), 0.9),
    **dict.fromkeys(("high", "strong", "高"), 0.7),
    **dict.fromkeys(("medium", "moderate", "med", "中"), 0.5),
    **dict.fromkeys(("low", "very low", "weak", "tentative", "低"), 0.3),
}


def rating(value: object) -> float:
    if isinstance(value, float) and 0 <= value <= 1:
        return round(float(value), 6)
    typed = " ".join(str(value).lower().replace("_", " ").split())
    if word := _WORDS.get(typed.replace("-", " ")):
        return word
    number = spelling.number(typed.replace(",", ".").replace(" %", "%"))
    # 70 is a percentage. 7 may be one too, or seven out of ten, so it is refused.
    if isinstance(number, int) and 10 < number <= 100 and "%" not in typed:
        return number / 100
    if isinstance(number, int | float) and 0 <= number <= 1:
        return round(float(number), 6)
    raise InvalidInput(
        f"confidence is {typed[:40]!r}; write a number from 0 to 1, a percentage, "
        "or high, medium or low"
    )
