"""The invented business as exports that differ in their names, their dates and their habits."""

import random
from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from tests.snapshots.drafting.business import DAY, EXPORTED, PRICES, live, months_after, visits

OURS = (
    "customers subscriptions charges visits customer subscription start end notice period_end "
    "trial_end status plan price reason synced deleted day"
)
NAMES = [
    "customers subscriptions charges logins customer subscription start_date ended_at canceled_at "
    "current_period_end trial_end status plan amount cancellation_reason _fivetran_synced "
    "_fivetran_deleted created",
    "Members Memberships Payments CheckIns MemberID MembershipID JoinDate TerminationDate "
    "CancellationDate PaidThrough TrialEndDate Status Tier MonthlyFee EndReason LastModified "
    "IsDeleted Date",
    "ACCOUNT CONTRACT TRANSACTION USAGE ACCOUNT_NO CONTRACT_NO ACTIVATED_ON END_DT CANCELLED_ON "
    "NEXT_BILLING_DT TRIAL_EXPIRES_ON STATE PRODUCT MRR CLOSE_REASON LOADED_AT DELETED EVENT_TS",
    "clients policies receipts sessions client_ref policy_ref begins_at expires_at cancelled_at "
    "current_term_end trial_ends_at policy_status package premium reason _airbyte_extracted_at "
    "_ab_cdc_deleted_at occurred_at",
]
HABITS = {
    "names": range(len(NAMES)),
    "dates": ["iso", "unix", "milliseconds", "day first"],
    "ids": ["numbers", "codes"],
    "trials": [None, "column", "plan", "flag", "free"],
    "ends": ["plain", "notice", "scheduled", "period and flag", "period"],
    "pauses": [None, "rows", "table"],
    "versions": [None, "twice", "older", "synced", "flagged"],
    "deleted": [False, True],
    "visits": [False, True],
}


@dataclass
class Export:
    subscriptions: list
    """The truth."""
    tables: dict
    habits: dict
    names: dict

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for name, table in self.tables.items():
            spelled = table.map(self._spell, na_action="ignore").rename(columns=self.names)
            spelled.to_csv(folder / f"{self.names.get(name, name)}.csv", index=False)
        return folder

    def _spell(self, cell):
        if not isinstance(cell, date):
            return cell
        seconds = (cell - date(1970, 1, 1)).days * 86_400 + 40_000
        spellings = {
            "unix": seconds,
            "milliseconds": seconds * 1000,
            "day first": f"{cell:%d/%m/%Y}",
        }
        return str(spellings.get(self.habits["dates"], cell))


def export(seed, **chosen):
    dice = random.Random(seed)
    habits = {name: dice.choice(choices) for name, choices in HABITS.items()} | chosen
    truth = live(
        seed,
        trials=bool(habits["trials"]),
        notice=habits["ends"] != "plain",
        pauses=habits["pauses"] == "rows",
    )
    rows = [row for each in truth for row in _with_trial(each, habits)]
    ids = sorted({each.customer for each in truth})
    paid = [(each, day) for each in truth for day in each.bills]
    totals = pd.Series([each.customer for each, _ in paid]).value_counts()
    tables = {
        "customers": pd.DataFrame(
            {
                "id": ids,
                "region": dice.choices("NESW", k=len(ids)),
                "total_paid": 10 * totals.reindex(ids, fill_value=0).to_numpy(),
            }
        ),
        "subscriptions": _as_synced(rows, habits, dice),
        "charges": pd.DataFrame(
            {"customer": each.customer, "day": day, "amount": PRICES[each.plan], "status": status}
            for each, day in paid
            for status in ["failed"] * (dice.random() < 0.1) + ["succeeded"]
        ),
    }
    if habits["visits"]:
        tables["visits"] = pd.DataFrame(visits(truth), columns=["customer", "day"])
    if habits["pauses"] == "table":
        tables["subscription_pauses"] = pd.DataFrame(
            {"subscription": each.id, "start": each.bills[1], "end": each.bills[3]}
            for each in truth[::5]
            if len(each.bills) > 3
        )
    if habits["ids"] == "codes":
        tables = {name: _with_codes(name, table) for name, table in tables.items()}
    names = dict(zip(OURS.split(), NAMES[habits["names"]].split(), strict=True))
    return Export(truth, tables, habits, names)


def _with_trial(each, habits):
    """The rows of one subscription. Its trial is a row of its own, unless it is a column."""
    row = {"id": each.id, "customer": each.customer, "plan": each.plan, "start": each.start}
    row |= {"price": PRICES[each.plan]} | _ending(each, habits["ends"])
    if habits["trials"] == "column":
        return [row | {"start": each.signed, "trial_end": each.trial_start and each.start}]
    row |= {"is_trial": False} if habits["trials"] == "flag" else {}
    if not each.trial_start:
        return [row]
    end = each.start - DAY if each.start <= EXPORTED else None
    trial = replace(each, start=each.trial_start, end=end, notice=None, reason=end and "trial")
    marks = {"plan": {"plan": "Free trial"}, "flag": {"is_trial": True}, "free": {"price": 0}}
    trial_row = row | {"id": 5000 + each.id, "start": trial.start} | _ending(trial, habits["ends"])
    is_paid = each.reason != "trial" and each.start < EXPORTED
    return [trial_row | marks[habits["trials"]], *([row] if is_paid else [])]


def _ending(each, habit):
    status = "active" if not each.is_over else "paused" if each.reason == "pause" else "cancelled"
    said = {"status": status, "reason": each.reason}
    cancelled = each.notice or each.past_end
    if habit in ("plain", "scheduled"):
        return said | {"end": each.end} | ({"notice": each.notice} if habit == "scheduled" else {})
    if habit == "notice":
        return said | {"end": each.past_end, "notice": cancelled, "period_end": each.period_end}
    said |= {"notice": cancelled, "period_end": each.period_end}
    if habit == "period":
        return said
    runs_on = bool(each.notice and each.notice < each.end)
    unused = {} if runs_on or not each.end else {"period_end": months_after(each.end, 1)}
    return said | unused | {"cancel_at_period_end": runs_on}


def _as_synced(rows, habits, dice):
    def before_it_ended(row):
        blanked = {name: None for name in ("end", "notice", "reason") if name in row}
        return row | blanked | {"status": "active"}

    older = [before_it_ended(row) for row in rows if row["reason"] and dice.random() < 0.5]
    if habits["deleted"]:
        mark = EXPORTED - DAY if NAMES[habits["names"]].endswith("occurred_at") else True
        mistakes = [row | {"id": 10_000 + row["id"], "deleted": mark} for row in older[::3]]
        rows = [row | {"deleted": None if mark is not True else False} for row in rows] + mistakes
    if habits["versions"] == "twice":
        rows += rows[::7]
    elif habits["versions"] == "older":
        rows += older
    elif habits["versions"] == "synced":
        rows = [row | {"synced": EXPORTED - DAY} for row in rows]
        rows += [row | {"synced": row["start"]} for row in older if row["start"] < EXPORTED - DAY]
    elif habits["versions"] == "flagged":
        rows = [row | {"is_current": 1} for row in rows] + [
            row | {"is_current": 0} for row in older
        ]
    dice.shuffle(rows)
    return pd.DataFrame(rows, dtype=object)


def _with_codes(name, table):
    prefixes = {"id": name[:3], "customer": "cus", "subscription": "sub"}
    present = {column: prefix for column, prefix in prefixes.items() if column in table}
    return table.assign(**{c: prefix + "_" + table[c].astype(str) for c, prefix in present.items()})
