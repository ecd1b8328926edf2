"""What the name of an outcome says about it: churn is unwanted, and a renewal is wanted."""

import re
from enum import Enum


class Meaning(Enum):
    """What an outcome is to the company."""

    LOSS = "loss"
    """The customer left, or did something else that the company would prevent."""
    STAY = "stay"
    GAIN = "gain"
    """Wanted, as a purchase is. Unlike with staying, its absence need not be churn."""
    UNKNOWN = "unknown"

    @property
    def wanted(self) -> bool:
        return self in (Meaning.STAY, Meaning.GAIN)

    @property
    def opposite(self) -> "Meaning":
        if self is Meaning.UNKNOWN:
            return self
        return Meaning.LOSS if self.wanted else Meaning.STAY


STEMS = {
    Meaning.LOSS: (
        r"churn\w*|attrit\w*|cancel\w*|left|leav(e[rs]?|ing)|exit(ed|s)?|laps\w+|lost|loss|quit\w*"
        r"|terminat\w+|defect\w*|drop(ped|outs?)?|surrender\w*|closed|closure|gone|dormant|ended"
        r"|disconnect\w*|abandon\w*|resign\w*|turnover|expired|default(ed)?|withdr[ae]wn?|optout"
        r"|switch(ed|er)|ported|downgrade\w*|death|dead|died|complain\w*|refund\w*|fraud|event"
    ),
    Meaning.STAY: (
        r"renew\w*|retain\w*|retention|stay\w*|(activ|aktiv)[eoa]?|actif|loyal|surviv\w+|alive"
        r"|remain\w*|kept|continu\w+|still|existing|persist\w*|extended|saved|re(purchas|order)\w*"
    ),
    Meaning.GAIN: (
        r"purchas\w+|bought|buy\w*|order(ed)?|conver[st]\w*|visit\w*|respon[ds]\w*|click\w*|sales?"
        r"|(re)?subscri\w+|(re)?activat\w+|upgrade\w*|up(sell|sold)|accept\w*|redeem\w*|redemption"
        r"|donat\w+|gave\w*|signup|signed|enrol\w*|booked|booking|paid|paying|engage\w*|activity"
        r"|success\w*|won|winback|adopt\w*|opened"
    ),
}
WORDS = {
    meaning: re.compile(rf"(is|has|was|will|did)?(?P<negation>not|non|no|un|in|de|dis)?({stems})")
    for meaning, stems in STEMS.items()
}
NEGATIONS = {"not", "non", "no", "never", "didnt", "didn", "wont", "without", "failed", "un"}
REVERSALS = {"free", "prevented", "avoided", "averted", "failed", "failure", "declined", "stopped"}
"""They turn the word before them round, as in churn_free and renewal_failed."""
HEDGES = {"risk"}
"""A retention risk is one of leaving."""
ABOUT_SOMETHING_ELSE = {"event"}
"""Alone it is survival analysis's word for leaving, but a purchase_event is a purchase."""


def meaning_of(name: str) -> Meaning:
    """Return what a column's name, or a label, says happened. Words that disagree say nothing.

    >>> [meaning_of(name).value for name in ("isActive", "not_churned", "non-renewal", "y")]
    ['stay', 'stay', 'loss', 'unknown']
    """
    # "Churn (yes/no)" lists its values, and negates nothing.
    name = re.sub(r"(?i)yes[\W_]*(or)?[\W_]*no|true[\W_]*false", "", name)
    # Words end at anything but a letter, and at the capitals of camelCase.
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", name)]
    words = [word for word in words if word not in ABOUT_SOMETHING_ELSE] or words
    found, negated = set(), False
    for place, word in enumerate(words):
        negated |= word in NEGATIONS
        for meaning, pattern in WORDS.items():
            if match := pattern.fullmatch(word):
                rest = words[place + 1 :]
                reversed_after = rest in (["no"], ["false"]) or not REVERSALS.isdisjoint(rest[:1])
                # Two negations cancel, as in not_inactive.
                turns = negated + bool(match["negation"]) + reversed_after
                found.add(meaning.opposite if turns % 2 else meaning)
                negated = False
    if found == {Meaning.STAY, Meaning.GAIN}:
        return Meaning.STAY
    if len(found) != 1 or (Meaning.LOSS not in found and not HEDGES.isdisjoint(words)):
        return Meaning.UNKNOWN
    return found.pop()
