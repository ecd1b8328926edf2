"""The made-up company as a billing system and a sync tool would export it, with nothing cleaned."""

import numpy as np
import pandas as pd

from churnflow.datasets.company import DemoCompany

EXPORTED = pd.Timestamp("2026-01-01")
DAY = pd.Timedelta(days=1)
TRIAL, PAUSE = 14 * DAY, 75 * DAY
LONGEST_NOTICE_DAYS = 20


class DemoExport:
    """`tables` holds what was known on the eve of 1 January 2026.

    A subscription is one row, which is rewritten as it renews. It starts with a free trial.
    A change of price or a pause ends it, and another follows. The billing tables have Unix times,
    and keep older versions of a row and rows that were deleted.
    """

    def __init__(self, customers: int = 3000, seed: int = 0) -> None:
        self._random = np.random.default_rng([seed, 1])
        # January is lived too, since some who leave then have given notice in December.
        self._clean = DemoCompany(customers, seed, until="2026-01").tables
        spells = self._with_pauses(self._spells())
        spells = pd.concat([spells, self._lost_trials(spells, customers // 5)], ignore_index=True)
        spells = spells[spells["created"] < EXPORTED].sort_values("created", ignore_index=True)
        spells["id"] = _ids("sub", spells.index)
        charges = self._charges(spells)
        self.tables = {
            "customers": _in_unix_time(self._customers(spells, charges)),
            "plans": self._clean["plans"].rename(columns={"plan_id": "id", "plan": "name"}),
            "subscriptions": _in_unix_time(self._synced(_subscriptions(spells))),
            "charges": _in_unix_time(self._repeated(charges)),
            "cancellations": _cancellations(spells),
            "tickets": self._tickets(),
            "visits": _as_exported(self._clean["visits"]),
        }

    def _spells(self) -> pd.DataFrame:
        """Return a row for each stretch at one price, with its start, notice and end."""
        terms = self._clean["subscriptions"]
        terms = terms.assign(ended=terms["cancelled_on"].fillna(terms["ends"]))
        by_price = terms.groupby(["customer_id", "price"], as_index=False)
        spells = by_price.agg(plan=("plan_id", "first"), paid_from=("starts", "min"))
        spells["ended"] = by_price["ended"].max()["ended"].astype("M8[s]")
        # A term that runs beyond January will renew, so it has no end yet.
        spells["ended"] = spells["ended"].where(spells["ended"] < EXPORTED + 31 * DAY)
        is_first = ~spells["customer_id"].duplicated()
        spells["created"] = spells["paid_from"].mask(is_first, spells["paid_from"] - TRIAL)
        spells["trial_end"] = spells["paid_from"].where(is_first)

        leaves = ~spells["customer_id"].duplicated(keep="last") & spells["ended"].notna()
        at_month_end = leaves & self._some(spells, 0.4)
        spells.loc[at_month_end, "ended"] += pd.offsets.MonthEnd(0)
        notice = self._random.integers(LONGEST_NOTICE_DAYS, size=len(spells)) * DAY
        spells["noticed"] = (spells["ended"] - notice).clip(spells["paid_from"]).where(leaves)
        reasons = self._random.choice(["too_expensive", "unused", "switched"], len(spells))
        spells["reason"] = np.where(leaves, reasons, "price_change")
        return spells

    def _with_pauses(self, spells: pd.DataFrame) -> pd.DataFrame:
        days = (spells["ended"].fillna(EXPORTED) - spells["paid_from"]).dt.days
        # A pause splits a long spell in two, with a gap that looks like churn.
        pausing = spells[(days > 300) & self._some(spells, 0.05)]
        share = self._random.uniform(0.1, 0.6, len(pausing))
        paused = pausing["paid_from"] + (days[pausing.index] * share).round() * DAY
        before = pausing.assign(ended=paused, noticed=pd.NaT, reason="paused")
        after = pausing.assign(created=paused + PAUSE, paid_from=paused + PAUSE, trial_end=pd.NaT)
        return pd.concat([spells.drop(pausing.index), before, after], ignore_index=True)

    def _lost_trials(self, spells: pd.DataFrame, count: int) -> pd.DataFrame:
        """Return the spells of people who try the service and never pay."""
        trials = spells[spells["trial_end"].notna()].sample(count, random_state=self._random)
        return trials.assign(
            customer_id=spells["customer_id"].max() + 1 + np.arange(count),
            ended=trials["trial_end"],
            noticed=trials["trial_end"] - 2 * DAY,
            reason="unused",
        )

    def _charges(self, spells: pd.DataFrame) -> pd.DataFrame:
        owners = self._clean["subscriptions"][["subscription_id", "customer_id"]]
        paid = self._clean["payments"].merge(owners)
        paid = paid.merge(spells[["id", "customer_id", "paid_from", "ended"]])
        paid = paid[paid["day"].between(paid["paid_from"], paid["ended"].fillna(EXPORTED))]
        paid = _as_exported(paid).sort_values("day", ignore_index=True)
        succeeded = paid["outcome"] == "Paid"
        return pd.DataFrame(
            {
                "id": _ids("ch", paid.index),
                "customer": paid["customer_id"],
                "subscription": paid["id"],
                "created": paid["day"],
                "amount": (100 * paid["amount"]).astype(int),
                "status": np.where(succeeded, "succeeded", "failed"),
                "refunded": succeeded & self._some(paid, 0.01),
            }
        )

    def _customers(self, spells: pd.DataFrame, charges: pd.DataFrame) -> pd.DataFrame:
        created = spells.groupby("customer_id")["created"].min()
        ids = _ids("cus", created.index)
        regions = self._clean["customers"]["region"]
        paid = charges.query("status == 'succeeded'").groupby("customer")["amount"].sum()
        return pd.DataFrame(
            {
                "id": ids,
                "created": created.to_numpy(),
                "email": ids + "@example.com",
                "region": self._random.choice(regions, len(ids)),
                # This is as of the export, so it would leak. A draft must notice that.
                "total_paid": paid.reindex(ids, fill_value=0).to_numpy(),
                "_synced_at": EXPORTED,
            }
        )

    def _tickets(self) -> pd.DataFrame:
        tickets = _as_exported(self._clean["tickets"])
        return tickets.assign(closed_on=tickets["closed_on"].where(tickets["closed_on"] < EXPORTED))

    def _synced(self, subscriptions: pd.DataFrame) -> pd.DataFrame:
        """Add some rows' versions from before they ended, and rows entered by mistake."""
        latest = subscriptions.assign(_synced_at=EXPORTED, _deleted=False)
        older = latest[latest["ended_at"].notna() & self._some(latest, 0.3)]
        older = older.assign(status="active", cancel_at_period_end=False)
        older = older.assign(_synced_at=older["created"] + DAY)
        older = older.drop(columns=["canceled_at", "cancel_at", "ended_at", "cancellation_reason"])
        mistakes = older[self._some(older, 0.1)]
        mistakes = mistakes.assign(id=mistakes["id"] + "x", _deleted=True)
        return pd.concat([latest, older, mistakes]).sample(frac=1, random_state=self._random)

    def _repeated(self, table: pd.DataFrame) -> pd.DataFrame:
        """Repeat a few rows, as if they had been synced twice."""
        return pd.concat([table, table[self._some(table, 0.02)]]).sort_index()

    def _some(self, table: pd.DataFrame, share: float) -> pd.Series:
        return pd.Series(self._random.random(len(table)) < share, table.index)


def _subscriptions(spells: pd.DataFrame) -> pd.DataFrame:
    has_ended, has_noticed = spells["ended"] < EXPORTED, spells["noticed"] < EXPORTED
    is_paused = has_ended & (spells["reason"] == "paused")
    is_trying = spells["trial_end"] >= EXPORTED
    next_bill = EXPORTED + (spells["paid_from"].dt.day - 1) * DAY
    period_end = spells["ended"].where(has_ended | has_noticed, next_bill)
    return pd.DataFrame(
        {
            "id": spells["id"],
            "customer": _ids("cus", spells["customer_id"]),
            "plan": spells["plan"],
            "amount": (100 * spells["price"]).astype(int),
            "status": np.select(
                [is_paused, has_ended, is_trying], ["paused", "canceled", "trialing"], "active"
            ),
            "created": spells["created"],
            "trial_end": spells["trial_end"],
            "current_period_start": period_end - pd.DateOffset(months=1),
            "current_period_end": period_end,
            "cancel_at_period_end": has_noticed,
            "canceled_at": spells["noticed"].where(has_noticed),
            "cancel_at": spells["ended"].where(has_noticed),
            "ended_at": spells["ended"].where(has_ended),
            "cancellation_reason": spells["reason"].where(has_ended | has_noticed),
        }
    )


def _cancellations(spells: pd.DataFrame) -> pd.DataFrame:
    """Return what leavers wrote in the cancellation form."""
    forms = spells[["customer_id", "noticed", "reason"]].rename(columns={"noticed": "day"})
    return _as_exported(forms)


def _as_exported(events: pd.DataFrame) -> pd.DataFrame:
    past = events[events["day"] < EXPORTED]
    return past.assign(customer_id=_ids("cus", past["customer_id"]))


def _ids(prefix: str, numbers: pd.Series | pd.Index) -> pd.Series | pd.Index:
    return prefix + "_" + numbers.astype(str).str.zfill(6)


def _in_unix_time(table: pd.DataFrame) -> pd.DataFrame:
    times = table.select_dtypes("datetime") - pd.Timestamp(0)
    return table.assign(**(times // pd.Timedelta(seconds=1)).astype("Int64"))
