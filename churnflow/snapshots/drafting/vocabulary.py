"""The words by which billing systems and sync tools name their tables, columns and values.

A pattern is matched against `words(name)`, so `EndedAt`, `ended_at` and `ENDED AT` are alike.
"""

import re


def words(name: str) -> str:
    """A name as words in lower case.

    >>> words("StartDate"), words("_customer_ID")
    ('start date', 'customer id')
    """
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


class Words:
    """`name in Words(...)` says whether the name has one of the patterns, and none of `but`.

    >>> "trial_end" in Words("end"), "trial_end" in Words("end", but="trial")
    (True, False)
    """

    def __init__(self, *patterns: str, but: str = "") -> None:
        self._patterns, self._but = patterns, but

    def __contains__(self, name: str) -> bool:
        return self.rank(name) < len(self._patterns)

    def rank(self, name: str) -> int:
        """The position of the first pattern that the name has. The likeliest come first."""
        if self.excludes(name):
            return len(self._patterns)
        text = words(name)
        found = (at for at, pattern in enumerate(self._patterns) if re.search(pattern, text))
        return next(found, len(self._patterns))

    def excludes(self, name: str) -> bool:
        return bool(self._but and re.search(self._but, words(name)))

    def among(self, names: list[str]) -> list[str]:
        """The names that fit, the likeliest first."""
        return sorted((name for name in names if name in self), key=self.rank)


def noun(name: str) -> str:
    """What a table holds, or a column refers to, in the singular.

    >>> noun("Classes"), noun("class_id"), noun("policy_history"), noun("CUSTOMERID")
    ('class', 'class', 'policy', 'customer')
    """
    text = re.sub(r" ?(uu|gu)?id$| (key|no|nr|num|number|code|ref|token|fk)$|^id ", "", words(name))
    text = re.sub(
        r"( (history|data|table|export|raw|v?\d+))+$|^(dim|fact|fct|stg|raw|tbl) ", "", text
    )
    return re.sub(r"(?<=ss)es$|(?<![su])s$", "", re.sub(r"ies$", "y", text))


# Who and what. These are matched against `noun(name)`.

CUSTOMER = Words(
    r"(cust|customer|client|subscriber|member|household|patient|donor|patron|buyer|holder|payer)$",
    r"(account|acct|company|organi[sz]ation|\borg|workspace|\bteam|tenant|billable)$",
    r"(user|person|people|contact|guest|shopper|student|player)$",
    but=r"\b(by|parent|connected|master|is|has|new)\b|referr|invit|manag|assign|creat|updat",
)
NO_CUSTOMER = Words(r"(product|item|sku|store|shop|plan|price|campaign|coupon|agent|category)$")
ANOTHER = Words(r"\b(previous|prev|prior|next|parent|original|from|to|by|last|source)\b")
CONTRACT = Words(
    r"(subscription|\bsub|contract|policy|membership|licen[cs]e|lease|agreement|enrol+ment)$"
    r"|entitlement$",
    r"(subscription|contract|policy|membership) (period|term|version|spell|detail)$|\bterm$",
    r"\bplan$",
    but=r"newsletter|mail|push|notification|marketing|webhook|privacy|group|invoice",
)
NO_CONTRACT = Words(
    r"pause|freeze|hold\b|suspen|invoice|bill\b|charge|payment|order|item|line|discount|coupon"
    r"|campaign|promo|ticket|case|session|visit|usage|deliver|booking|card|method|address|trial"
    r"|credit|refund|offer|stay|trip|rental|call|event|\blog\b|opportunit"
)
PAYMENTS = Words(r"charge|payment|transaction|order|purchase|sale|receipt", r"invoice|\bbill")
INVOICES = Words(r"invoice|\bbill")
NO_PURCHASES = Words(r"refund|credit|dispute|return|method|balance|payout|\bfee|discount|\btax")
_BOOKING = r"order|booking|reservation|appointment|class|lesson|trip|flight"
BOOKING = Words(rf"({_BOOKING})$")
CHURN_EVENTS = Words(
    r"churn|cancel|terminat|leaver|attrition|closure|offboard|departure|\blost\b",
    but=rf"{_BOOKING}|score|predict|risk|model|policy|reason$",
)
LIFECYCLE = Words(
    r"(subscription|contract|membership|account|status) (event|change|transition|log)"
)

# Columns that a sync tool adds, and versions of a row.

_LOADER = (
    r"fivetran|airbyte|\b(sdc|ab cdc|dbt|dlt|hevo|etl|elt|dwh?|batch)\b|\bsync|\bload(ed)?\b"
    r"|ingest|extract|\bemitted|\bimport|\bexport(ed)? (at|on|date|time)|\bsnapshot"
)
_CHANGED = r"updat|modif|modstamp|\bchanged"
LOADER = Words(_LOADER)
VERSION = Words(
    r"^(row |record |resource )?(version|rev(ision)?)( n\w+)?$",
    r"(fivetran|dbt|scd|row|record) (start|valid from)|^(valid|effective) from$",
    _CHANGED,
    _LOADER,
    r"^as of( date)?$",
    but=r"\b(id|by|end|to|active|deleted)\b",
)
VALIDITY = Words(r"^(row |record )?(valid|effective) (from|to)$")
LATEST = Words(r"^(fivetran active|(is )?(current|latest)( (version|row|record|flag))?)$")
DELETED = Words(
    r"delet|tombstone|^(is )?(del|removed|discarded|void(ed)?)( at| on| fla?g| ind| yn)?$",
    but=r"\bby\b",
)
TEST = Words(
    r"^(is )?(test|sandbox)( (mode|account|user|customer|data))?$",
    r"^is (internal|demo)$|(internal|demo) (account|user|customer)$",
)
ENVIRONMENT = Words(r"^(env(ironment)?|mode)$")
LIVE = Words(r"^(is )?live ?(mode)?$")

# Dates.

_ASIDE = (
    rf"{_LOADER}|{_CHANGED}|trial|pause|freez|frozen|suspen|resum|\bhold|discount|coupon|promo|card"
    r"|^free until|grace|birth|born|\bdob\b|delet"
    r"|reactivat|commit|minimum|token|lock|\bban|password|session"
    r"|verif|points|voucher|warrant|consent|opportunit"
)
_TO = r"until|\bto( date| dt)?$"
_ENDING = rf"\bend|end ?date|expir|{_TO}|thr(u|ough)|cancel|terminat|churn|clos|\bleft|laps"
_NOT_FIRST = rf"{_ASIDE}|{_ENDING}|\b(due|next|last|latest|renew\w*)\b|resol|solved|refund|notice"
START = Words(
    r"start|begin|began|commenc|inception|activat|effective|\bfrom\b|subscribed",
    r"since|join|sign|enrol|regist|open|creat|order|purchas|transaction",
    r"",
    but=rf"{_NOT_FIRST}|current|anchor|unsubscr|deactivat",
)
PERIOD = Words(r"period|term\b|cycle|billing")
HAPPENED = Words(
    r"^(date|day|time|timestamp|datetime|ts)$|occur|happen"
    r"|(event|transaction|order|invoice|payment|purchase|charge) ?(date|time)",
    r"^(start|begin)|creat|open|placed|issu|\bsent",
    r"^(?!.*(period|ship|deliver))",
    r"",
    but=_NOT_FIRST,
)
ENDED = Words(
    r"\bended|terminat|churn|\bleft\b|leav(e|ing)|laps|\bclos(ed|ure|e)\b|deactivat|\bexpired|stop"
    r"|\bexit|disconnect|unsubscr|dropout|cancel\w* effective|effective cancel"
    r"|disabled|surrender|resigned|\bquit|ceased|withdraw|^last day$",
    r"^cancel (at|on)$|\bending|schedul\w* (end|cancel\w* (at|date|for))",
    but=rf"{_ASIDE}|request|notice",
)
END = Words(
    rf"^(?!.*(current|period|term\b|cycle)).*(\bends?\b|end ?date|expir|{_TO}|finish)",
    r"\bends?\b|end ?date|expir|until|thr(u|ough)",
    r"next (bill|renew|pay|charge|invoice)|\brenews",
    but=_ASIDE,
)
ROLLING = Words(r"current|next|renews|\bpaid|billed|charged")
CANCELLED = Words(r"cancel|\bcxl|resignation", but=rf"{_ASIDE}|request|notice|schedule created")
NOTICE = Words(
    r"notice|notified|(cancel|terminat)\w* (request|schedule created)|request\w* (cancel|terminat)",
    but=r"renew|price|privacy|remind|dunning",
)
RESTART = Words(r"re ?activat|reinstat|resum|restart|resubscr|rejoin|uncancel")
FIRST_PAID = Words(r"first (bill|pa(y|id)|charg|invoic)|^conver(ted|sion)")
AT_PERIOD_END = Words(r"\bat (the )?((period|term|cycle) )?end\b|end of (period|term)")
TRIAL_END = Words(r"trial.*(end|expir|until|\bto$)|end.* trial|^free until$", but=r"remind|extend")
ROLE_DATE = Words(
    r"(ed|start|begin|end|expiry|expiration|notice|through|signup|termination|cancellation)$"
)
LEAVING_DAY = Words(r"churn|cancel|terminat|\bleft\b|leaving", but=rf"{_ASIDE}|predict|scor")
CHURN_DAY = Words(r"churn|cancel|terminat|\bend|\bleft|clos|effective", but=_LOADER)

# Other columns.

_STATUS = (r"^(status|state)( code)?$", r"\b(status|state)( code)?$")
STATUS = Words(*_STATUS, r"(outcome|result)$", but=r"marital|civil|(ship|bill)\w* (address )?state")
OWN_STATUS = Words(
    *_STATUS, but=r"marital|civil|pay|bill|invoice|verif|deliver|ship|card|sync|mail"
)
KIND = Words(r"plan|type|kind|tier|product|package|phase|status|state|price|name|event|action")
TYPE = Words(r"^(\w+ )?(type|kind)$")
ROW_KIND = Words(
    r"(type|kind|category|class)$",
    r"^(trans(action)?|txn|entry|event|action|operation|movement|direction|document)( name)?$",
    but=r"customer|client|user|member|visitor|card|pay(ment)? |tender|method|product|item|reason",
)
"""A column that says what a row is, and not who bought what, or how they paid."""
REFUND_FLAG = Words(r"^(is ?)?(refund|charge ?back|credit note)( flag)?$")
RETURN_FLAG = Words(r"^is ?return$|^return flag$")
QUANTITY = Words(r"^(quantity|qty|units)$")
REASON = Words(r"reason|cause")
IS_TRIAL = Words(r"^(is |in |on )?(free )?trial(ing)?( flag| period)?$")
IS_RUNNING = Words(r"^(is ?)?active( flag)?$")
IS_OVER = Words(
    r"^(is ?|has )?(churn(ed)?|cancel(l?ed)?|terminated|left|dropout|inactive)( flag)?$"
)
TRIAL_DAYS = Words(r"^trial (period|length|duration)$|trial.* days$", but=r"left|remaining")
FAILED_FLAG = Words(r"^(is )?(failed|declined)( at| on| flag)?$")
UNDONE_FLAG = Words(r"^(is |fully )?(refunded|cancel+ed|reversed|charged back)( at| on| flag)?$")
PAID_FLAG = Words(r"^(is )?(paid|success(ful)?|succeeded)$")
AMOUNT = Words(
    r"^(amount|total|total amount|amount total|total price|revenue)( in)?( cents)?$",
    r"amount|value|sales|revenue|spend|total",
    r"paid|price|charge",
    but=r"refund|\btax|disc|\bfee|remaining|shipping|weight|count\b|credit",
)
PRICE = Words(r"\b[ma]rr\b", r"price|amount|\bfee\b|premium", but=r"disc|\btax|setup|refund|total")
PERSONAL = Words(r"e ?mail|phone|mobile|address|street|^((first|last|full|sur|user) ?)?name$")

MOVING = Words(rf"{_CHANGED}|\b(current|last|latest|next|renews)\b", but=r"last name")
REWRITTEN = Words(
    r"status|(?<!\w)(is ?)?(in)?active\b|churn|cancel|terminat|closed|delet|resolved|lifetime"
    r"|\b(left|ended|renewed|c?ltv|clv|delinquent|balance|dunning|overdue|past due|archived)\b"
    r"|auto ?renew|refund|disput|remaining|attempts?\b|to date|\bytd\b|tenure|days since"
    r"|total (paid|spen[dt]|credit|billed)|\bdues?\b|scheduled|writ(e|ten) ?off|bad debt",
    but=r"marital|civil|amount due",
)
SETTLED_LATER = Words(r"paid|captured|outstanding|forgiven|dues")
TOTAL = Words(r"total|\b(count|num|number of|n|nb|sum|cumulative|avg|average|score|cycles)\b")

# Values, of a status or a kind.

RUNNING = Words(
    r"^(active|live|current|open|running|in force|trialing|in trial|past due|non renewing)$"
    r"|pending cancel|wc active"
)
PAUSED = Words(r"pause|\bfrozen$|freeze", but=r"\b(un|not?) ?pause")
INTERRUPTED = Words(r"\bhold\b|suspen|vacation|holiday|break")
OVER = Words(
    r"cancel|\bended|expired|terminat|churn|closed|laps|inactive|\bleft|unsubscr|deactivat|former"
    r"|stopped|^lost$",
    but=r"pending|schedul|will|request",
)
NEVER_BEGAN = Words(
    r"^(wc )?(incomplete( expired)?|draft|pending( activation| acceptance)?|future|abandoned"
    r"|void(ed)?|not started|quoted?|rejected|not taken( up)?)$"
)
TRIAL = Words(r"trial|^(free|freemium)( plan| tier)?$", but=r"\b(no|non|post|after|converted)\b")
FAILED = Words(r"fail|declin|denied|reject|error|unsuccessful|bounced|refused|insufficient")
REFUND = Words(r"refund|charge ?back|reversal", but=r"\b(id|count)\b|partial|refundable")
REFUNDED = Words(r"refunded|returned|charged back", but=r"partial|\bnot\b")
_PAID_BACK = r"refunds?|charge ?backs?|reversal|credit ?(note|memo)|(sales?|order|product) return"
REFUND_ROW = Words(rf"^((partial|payment|order|sales?|customer) )?({_PAID_BACK})$")
MAY_BE_REFUND = Words(rf"({_PAID_BACK})\b|^(returns?|credit)$", but=r"\b(no|non|not|fee)\b")
"""A return may be a ticket, a credit either direction, and "full refund" a fare."""
RETURN = Words(r"^returns?$")
SALE = Words(r"^(sales?|sold|purchase|buy|order|invoice|charge|payment)$")
UNDONE = Words(
    r"refund|void|cancel|revers|charge ?d? ?back|return(s|ed)?\b|uncollect|draft|abandon|expired"
    r"|unpaid|not paid|written off|fraud|delet|trash|skipped|queued|incomplete|requires",
    but=r"partial",
)
SOUND = Words(
    r"succe|paid|complete|settled|captur|approv|authori[sz]|posted|process|ship|deliver|fulfil"
    r"|clos|collected|confirm|accept|pending|open|due|\bsent|final|issued|billed|invoiced|\bok\b"
    r"|done|active|\bnew\b|placed|created|partial|received|hold|ready|cleared|transit|disput"
)
