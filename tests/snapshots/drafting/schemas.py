"""The invented business in the tables of real billing systems.

Each function's docstring names the public source of its column names. The rows are invented, and
a wide table has only some of its columns.
"""

import hashlib
from dataclasses import dataclass, replace

import pandas as pd

from tests.snapshots.drafting.business import DAY, EXPORTED, PRICES, live, months_after, visits

SYNCED = {"_fivetran_synced": EXPORTED}


@dataclass
class System:
    subscriptions: list
    """The truth."""
    tables: dict
    """Lists of rows, by name."""

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        for name, rows in self.tables.items():
            pd.DataFrame(rows, dtype=object).to_csv(folder / f"{name}.csv", index=False)
        return folder


def _code(prefix, number):
    return f"{prefix}{hashlib.sha256(f'{prefix}{number}'.encode()).hexdigest()[:8]}x{number}"


def _firsts(truth):
    return list({each.customer: each for each in reversed(truth)}.values())


def _bills(truth):
    """Each bill's number, subscription and day. Every ninth fails."""
    pairs = [(each, day) for each in truth for day in each.bills]
    return [(number, *pair) for number, pair in enumerate(pairs, 1)]


def _history(each):
    """The day of each version of a subscription, and whether its notice and its end had come."""
    yield each.signed, False, False
    if each.notice and each.notice < each.end:
        yield each.notice, True, False
    if each.is_over:
        yield each.end, True, True


def _period(each):
    return (each.bills or [each.signed])[-1]


def stripe():
    """github.com/fivetran/dbt_stripe_source, macros/get_{subscription,charge,customer}_columns."""
    truth = live(1, pauses=False)
    gone = {each.customer: each.is_over for each in truth}
    customers = [
        SYNCED
        | {"account_balance": 0, "address_country": "US", "created": each.signed}
        | {"delinquent": gone[each.customer] and each.id % 3 == 0, "email": f"{each.id}@x.example"}
        | {"id": _code("cus_", each.customer), "invoice_prefix": _code("P", each.id)}
        | {"is_deleted": gone[each.customer] and each.id % 4 == 0, "livemode": True}
        | {"metadata_netsuite_customer_id": 7000 + each.id}
        for each in _firsts(truth)
    ]
    subscriptions = [
        SYNCED
        | {"billing": "charge_automatically", "billing_cycle_anchor": each.start}
        | {"cancel_at": each.notice and each.end, "cancel_at_period_end": bool(each.notice)}
        | {"canceled_at": each.notice or each.past_end, "created": each.signed}
        | {"current_period_end": each.period_end, "current_period_start": _period(each)}
        | {"customer_id": _code("cus_", each.customer), "days_until_due": None}
        | {"ended_at": each.past_end, "id": _code("sub_", each.id), "livemode": True}
        # `start` is the day of the last change, of a quantity for example.
        | {"quantity": 1, "start": _period(each) if each.id % 3 == 0 else each.signed}
        | {"start_date": each.signed, "status": "canceled" if each.is_over else "active"}
        | {"trial_end": each.trial_start and each.start, "trial_start": each.trial_start}
        for each in truth
    ]
    charges = [
        SYNCED
        | {"amount": 100 * PRICES[each.plan], "amount_refunded": 0, "captured": n % 9 > 0}
        | {"connected_account_id": None, "created": day, "currency": "usd"}
        | {"customer_id": _code("cus_", each.customer), "id": _code("ch_", n), "livemode": True}
        | {"failure_code": None if n % 9 else "card_declined", "paid": n % 9 > 0}
        | {"outcome_type": "authorized" if n % 9 else "issuer_declined", "refunded": False}
        | {"shipping_address_state": "CA", "status": "succeeded" if n % 9 else "failed"}
        for n, each, day in _bills(truth)
    ]
    return System(truth, {"customer": customers, "subscription": subscriptions, "charge": charges})


def recurly():
    """github.com/fivetran/dbt_recurly_source, macros/get_{subscription_history,account_history,
    transaction}_columns."""
    truth = live(2, pauses=False)
    accounts = [
        SYNCED
        | {"id": _code("a", each.customer), "created_at": each.signed, "updated_at": day}
        | {"deleted_at": None, "code": f"c{each.customer}", "bill_to": "self", "state": "active"}
        | {"email": f"{each.id}@x.example", "company": f"Firm {each.id}", "account_country": "US"}
        for each in _firsts(truth)
        for day in sorted({each.signed, _period(each)})
    ]
    subscriptions = [
        SYNCED
        | {"id": _code("s", each.id), "created_at": each.signed, "updated_at": day}
        | {"activated_at": each.signed, "canceled_at": each.notice if noticed else None}
        | {"converted_at": None, "expires_at": each.end if noticed else None}
        | {
            "account_id": _code("a", each.customer),
            "plan_id": each.plan,
            "uuid": _code("u", each.id),
        }
        | {"state": "expired" if ended else "canceled" if noticed else "active"}
        | {"current_period_started_at": _period(each), "current_period_ends_at": each.period_end}
        | {"current_term_started_at": _period(each), "current_term_ends_at": each.period_end}
        | {"trial_started_at": each.trial_start, "trial_ends_at": each.trial_start and each.start}
        | {"remaining_billing_cycles": 0, "auto_renew": not noticed, "paused_at": None}
        | {"unit_amount": PRICES[each.plan], "expiration_reason": "canceled" if ended else None}
        for each in truth
        for day, noticed, ended in _history(each)
    ]
    transactions = [
        SYNCED
        | {"id": _code("t", n), "created_at": day, "voided_at": None, "collected_at": day}
        | {"account_id": _code("a", each.customer), "type": "purchase", "origin": "recurring"}
        | {"amount": PRICES[each.plan], "status": "success" if n % 9 else "declined"}
        | {"success": n % 9 > 0, "refunded": False}
        for n, each, day in _bills(truth)
    ]
    tables = {"account_history": accounts, "subscription_history": subscriptions}
    return System(truth, tables | {"transaction": transactions})


def zuora():
    """github.com/fivetran/dbt_zuora_source, macros/get_subscription_columns. Each amendment adds
    a version with an id of its own, and the one before it becomes Expired."""
    truth = live(3, trials=False, notice=False, pauses=False)
    rows = []
    for each in truth:
        days = [*each.bills[::12], *filter(None, [each.past_end])] or [each.start]
        for version, day in enumerate(days, 1):
            is_latest = version == len(days)
            end = each.past_end if is_latest else None
            term_start = months_after(each.start, 12 * (version - 1 - bool(end)))
            rows.append(
                {"_fivetran_deleted": False, **SYNCED, "account_id": _code("a", each.customer)}
                | {
                    "auto_renew": True,
                    "cancelled_date": end,
                    "contract_acceptance_date": each.start,
                }
                | {"contract_effective_date": each.start, "created_by_id": _code("u", each.id % 3)}
                | {"created_date": day, "creator_account_id": _code("a", each.customer)}
                | {"id": _code(f"s{version}", each.id), "initial_term": 12}
                | {"invoice_owner_id": _code("a", each.customer), "is_latest_version": is_latest}
                | {"name": f"A-S{each.id:08}", "original_created_date": each.start}
                | {"original_id": _code("s1", each.id), "service_activation_date": each.start}
                | {"status": "Cancelled" if end else "Active" if is_latest else "Expired"}
                | {"subscription_end_date": end or months_after(term_start, 12)}
                | {"subscription_start_date": each.start}
                | {"term_end_date": end or months_after(term_start, 12)}
                | {"term_start_date": term_start, "term_type": "TERMED", "updated_date": day}
                | {"version": version}
            )
    return System(truth, {"subscription": rows})


def recharge():
    """github.com/fivetran/dbt_recharge_source, macros/get_{subscription_history,customer}_*."""
    truth = live(4, trials=False, notice=False, pauses=False)
    runs = {each.customer: not each.is_over for each in truth}
    customers = [
        {"id": each.customer, "external_customer_id_ecommerce": 90_000 + each.customer}
        | {"email": f"{each.id}@x.example", "created_at": each.start, "updated_at": _period(each)}
        | {"first_charge_processed_at": each.start}
        | {"subscriptions_active_count": int(runs[each.customer])}
        | {"subscriptions_total_count": sum(row.customer == each.customer for row in truth)}
        | {"has_valid_payment_method": runs[each.customer] or each.id % 2 == 0}
        | {"has_payment_method_in_dunning": False, "_fivetran_deleted": False}
        for each in _firsts(truth)
    ]
    subscriptions = [
        {"subscription_id": each.id, "updated_at": day, "address_id": each.customer}
        | {"customer_id": each.customer, "created_at": each.start}
        | {"cancelled_at": each.end if ended else None}
        | {"next_charge_scheduled_at": None if ended else each.period_end}
        | {"price": PRICES[each.plan], "cancellation_reason": each.reason if ended else None}
        | {"status": "cancelled" if ended else "active", "product_title": each.plan}
        | {"order_interval_unit": "month", "_fivetran_deleted": False, **SYNCED}
        for each in truth
        for day, _, ended in _history(each)
    ]
    return System(truth, {"customer": customers, "subscription_history": subscriptions})


def cashier():
    """github.com/laravel/cashier-stripe, database/migrations/*_create_subscriptions_table.php."""
    truth = live(5, pauses=False)
    users = [
        {"id": each.customer, "name": f"User {each.id}", "email": f"{each.id}@x.example"}
        | {"created_at": each.signed, "stripe_id": _code("cus_", each.customer)}
        for each in _firsts(truth)
    ]
    subscriptions = [
        {"id": each.id, "user_id": each.customer, "name": "default"}
        | {"status": "canceled" if each.is_over else "active", "stripe_id": _code("sub_", each.id)}
        | {"stripe_plan": each.plan, "quantity": 1, "ends_at": each.end}
        | {"trial_ends_at": each.trial_start and each.start, "created_at": each.signed}
        | {"updated_at": each.past_end or each.notice or _period(each)}
        for each in truth
    ]
    return System(_without_notice(truth), {"users": users, "subscriptions": subscriptions})


def lago():
    """github.com/getlago/lago-api, app/models/subscription.rb. A status is a number, and only a
    subscription that has not started can be `canceled`."""
    truth = live(6, pauses=False)
    rows = [
        {"id": _code("s", each.id), "billing_time": 1, "canceled_at": None}
        | {"ending_at": each.notice and each.end, "started_at": each.signed}
        | {"status": 2 if each.is_over else 1, "subscription_at": each.signed}
        | {"terminated_at": each.past_end, "created_at": each.signed, "updated_at": _period(each)}
        | {"trial_ended_at": each.start if each.trial_start and each.start < EXPORTED else None}
        | {"customer_id": _code("c", each.customer), "external_id": f"sub-{each.customer}"}
        | {"plan_id": each.plan}
        | {"previous_subscription_id": None if each.trial_start else _code("s", each.id - 1)}
        for each in truth
    ]
    withdrawn = {"started_at": None, "terminated_at": None, "trial_ended_at": None, "status": 3}
    rows += [
        row
        | withdrawn
        | {"id": f"w{row['id']}", "canceled_at": row["created_at"], "ending_at": None}
        for row in rows[::12]
    ]
    return System(_without_notice(truth), {"subscriptions": rows})


def kkbox():
    """github.com/cedricherman/Churn_Prediction_KKBOX, its description of transactions.csv. Each
    row sets the day on which the membership expires, and one that cancels brings it forward."""
    truth = live(7, trials=False, notice=False, pauses=False)

    def row(each, day, expiry, is_cancel):
        return (
            {"msno": _code("", each.customer), "payment_method_id": 36 + each.customer % 5}
            | {"payment_plan_days": 30, "plan_list_price": PRICES[each.plan]}
            | {"actual_amount_paid": PRICES[each.plan], "is_auto_renew": 1}
            | {"transaction_date": f"{day:%Y%m%d}", "membership_expire_date": f"{expiry:%Y%m%d}"}
            | {"is_cancel": is_cancel}
        )

    rows = [row(each, day, months_after(day, 1) + 3 * DAY, 0) for _, each, day in _bills(truth)]
    rows += [row(each, each.end, each.end, 1) for each in truth if each.is_over]
    logs = [{"msno": _code("", who), "date": f"{day:%Y%m%d}"} for who, day in visits(truth)]
    return System(truth, {"transactions": rows, "user_logs": logs})


def chargebee():
    """github.com/chargebee/chargebee-python, chargebee/models/subscription.py. `cancelled_at` is
    the end, also while it is only scheduled, and `start_date` is set only for a later start."""
    truth = live(8, pauses=False)
    rows = [
        {"id": _code("s", each.id), "customer_id": _code("c", each.customer), "plan_id": each.plan}
        | {"status": "cancelled" if each.is_over else "non_renewing" if each.end else "active"}
        | {"start_date": None if each.id % 9 else _unix(each.signed)}
        | {
            "trial_start": _unix(each.trial_start),
            "trial_end": _unix(each.trial_start and each.start),
        }
        | {"current_term_start": _unix(each.bills and _period(each))}
        | {"current_term_end": _unix(each.bills and each.period_end)}
        | {"created_at": _unix(each.signed), "started_at": _unix(each.signed)}
        | {"activated_at": _unix(each.bills and each.start), "cancelled_at": _unix(each.end)}
        | {"has_scheduled_changes": False, "due_invoices_count": 0, "total_dues": None}
        for each in truth
    ]
    return System(_without_notice(truth), {"subscriptions": rows})


def frisbii():
    """github.com/waitlyapp/frisbii-php-api, docs/Model/SubscriptionCancelPreview.md. `startDate`
    moves with each change, and the invoices are counted to this day."""
    truth = live(9, pauses=False)
    rows = [
        {"handle": f"sub-{each.id}", "customer": f"cust-{each.customer}", "plan": each.plan}
        | {"state": "expired" if each.is_over else "active", "test": False, "created": each.signed}
        | {"renewing": not each.end, "planVersion": 1, "isCancelled": bool(each.notice)}
        | {"startDate": _period(each) if each.id % 3 == 0 else each.signed}
        | {"inTrial": each.start >= EXPORTED, "hasStarted": True, "renewalCount": len(each.bills)}
        | {"settledInvoices": len(each.bills), "settledAmount": len(each.bills) * PRICES[each.plan]}
        | {"expires": each.notice and each.end, "activated": each.signed, "endDate": None}
        | {"currentPeriodStart": _period(each), "firstPeriodStart": each.start}
        | {"nextPeriodStart": None if each.is_over else each.period_end}
        | {"trialStart": each.trial_start, "trialEnd": each.trial_start and each.start}
        | {"cancelledDate": each.notice, "expiredDate": each.past_end}
        | {"expireReason": each.past_end and ("cancelled" if each.notice else "ondemand")}
        for each in truth
    ]
    return System(truth, {"subscriptions": rows})


def woocommerce():
    """woocommerce.com/document/import-and-export-of-woocommerce-subscriptions, its mapping."""
    truth = live(10, pauses=False)

    def american(day):
        return day and f"{day.month}/{day.day}/{day.year} 6:29:00"

    rows = [
        {"subscription_id": each.id, "customer_id": each.customer}
        | {
            "subscription_status": "Cancelled"
            if each.is_over
            else "Pending-cancel"
            if each.end
            else "Active"
        }
        | {"customer_username": f"u{each.customer}", "customer_email": f"{each.customer}@x.example"}
        | {"date_created": american(each.signed)}
        | {"trial_end_date": american(each.trial_start and each.start)}
        | {"next_payment_date": american(None if each.end else each.period_end)}
        | {"last_order_date_created": american(_period(each)), "end_date": american(each.end)}
        | {"post_parent": 5000 + each.id, "billing_period": "month", "billing_interval": 1}
        | {"order_total": PRICES[each.plan], "order_currency": "USD"}
        for each in truth
    ]
    return System(_without_notice(truth), {"subscriptions": rows})


def _unix(day):
    return int(pd.Timestamp(day).timestamp()) + 40_000 if day else None


def _without_notice(truth):
    """For a system that does not keep the day of a notice."""
    return [replace(each, notice=None) for each in truth]
