"""Featuretools on one of the public folders, for the rows of a snapshot. See features.py.

It has its default primitives and depth, and two more that measure recency. Dates that are filled
in later are declared, so that it does not see them early. With `windows` it also makes what
churnflow makes: the same over the last 30 and 90 days, and counts by frequent category.
"""

import json
import sys
import time
from pathlib import Path

import featuretools as ft
import pandas as pd
from featuretools.primitives import (
    get_default_aggregation_primitives,
    get_default_transform_primitives,
)


def read(path, dates=(), codes=(), drop=(), **options):
    table = pd.read_csv(path, **options).drop(columns=list(drop))
    for name in dates:
        table[name] = pd.to_datetime(table[name], dayfirst=path.suffix == ".txt")
    return table.astype(dict.fromkeys(codes, "category"))


def newspaper(folder):
    def table(name, *columns):
        return read(folder / f"{name}.txt", *columns, sep=";")

    later = ["RenewalDate", "PaymentDate"]
    codes = ["ProductID", "Pattern", "PaymentType"]
    unknown = ["PaymentStatus", "TotalCredit"]
    contracts = table("subscriptions", ["StartDate", "EndDate", *later], codes, unknown)
    kinds = ["ProductID", "ComplaintType", "SolutionType", "FeedbackType"]
    frames = {
        "customers": (table("customers", ["DOB"], ["District", "ZIP"]), "CustomerID"),
        "formula": (table("formula", [], ["FormulaCode"]), "FormulaID"),
        "subscriptions": (contracts, "SubscriptionID", "StartDate"),
        "complaints": (
            table("complaints", ["ComplaintDate"], kinds),
            "ComplaintID",
            "ComplaintDate",
        ),
        "credit": (table("credit", ["ProcessingDate"]), "CreditID", "ProcessingDate"),
        "delivery": (table("delivery", ["StartDate", "EndDate"]), "DeliveryID", "StartDate"),
    }
    links = [("customers", name, "CustomerID") for name in ("subscriptions", "complaints")]
    links += [("subscriptions", name, "SubscriptionID") for name in ("credit", "delivery")]
    tables = entities(frames, [*links, ("formula", "subscriptions", "FormulaID")])
    tables.set_secondary_time_index("subscriptions", {name: [name] for name in later})
    tables.set_secondary_time_index("delivery", {"EndDate": ["EndDate"]})
    return tables


def complete_journey(folder):
    def table(name, *columns):
        return read(folder / f"{name}.csv.gz", *columns)

    bought = table("transactions", ["transaction_timestamp"], ["store_id", "basket_id"], ["week"])
    households = bought[["household_id"]].drop_duplicates().merge(table("demographics"), "left")
    campaigns = table("campaign_descriptions", ["start_date"], [], ["end_date"])
    coupons = table("coupon_redemptions", ["redemption_date"], ["coupon_upc"]).merge(campaigns)
    frames = {
        "customers": (households, "household_id"),
        "products": (table("products", [], ["manufacturer_id"]), "product_id"),
        "transactions": (bought, "row", "transaction_timestamp"),
        "campaigns": (table("campaigns").merge(campaigns), "row", "start_date"),
        "coupons": (coupons, "row", "redemption_date"),
    }
    links = [("customers", name, "household_id") for name in list(frames)[2:]]
    return entities(frames, [*links, ("products", "transactions", "product_id")])


def entities(frames, links):
    tables = ft.EntitySet()
    for name, (frame, key, *date) in frames.items():
        frame = frame if key == "row" else frame.drop_duplicates(key)
        tables.add_dataframe(frame, name, key, make_index=key == "row", time_index=(*date, None)[0])
    for parent, child, column in links:
        tables.add_relationship(parent, column, child, column)
    return tables


def main(folder, snapshot, output, windows=False):
    rows = pd.read_parquet(snapshot)
    id, start = rows.columns[0], time.process_time()
    asked = rows[[id, "cutoff", "label_end", "churn"]].astype({id: int})
    asked["time"] = pd.to_datetime(asked["cutoff"])
    tables = {"newspaper": newspaper, "complete_journey": complete_journey}[folder.name](folder)
    if windows:
        tables.add_last_time_indexes()
        tables.add_interesting_values(max_values=3)
    common = {"entityset": tables, "include_cutoff_time": False}
    features, definitions = ft.dfs(
        **common,
        target_dataframe_name="customers",
        cutoff_time=asked,
        agg_primitives=[*get_default_aggregation_primitives(), "time_since_last"],
        trans_primitives=[*get_default_transform_primitives(), "time_since"],
    )
    aggregates = [each for each in definitions if isinstance(each, ft.AggregationFeature)]
    for days in (30, 90) if windows else ():
        recent = ft.calculate_feature_matrix(
            aggregates, **common, cutoff_time=asked[[id, "time"]], training_window=f"{days} days"
        )
        features = pd.concat([features, recent.add_suffix(f" {days}")], axis="columns")
    texts = dict.fromkeys(features.select_dtypes(["category", "object"]), "string")
    features.astype(texts).reset_index().to_parquet(output)
    print(json.dumps({"seconds": time.process_time() - start}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
