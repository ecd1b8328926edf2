"""The part of a period's report that tells what the campaigns have earned."""

from collections.abc import Mapping
from datetime import date

import pandas as pd

from churnflow.campaigns.wording import change_in_words, limits_in_words
from churnflow.commands.pipeline.journal import Figures, FollowUp, Listing, Pooled
from churnflow.report.content import Headline, Line, LineChart, Section, Table

TITLE = "All campaigns so far"


def earnings_sentence(pooled: Pooled) -> str:
    figures, count = pooled.figures, pooled.campaigns
    subject = "The one campaign so far" if count == 1 else f"The {count} campaigns so far"
    profit, low, high = (figures[key] for key in ("profit", "profit_low", "profit_high"))
    if profit is None or low is None or high is None:
        return f"{subject} cannot be measured, as the called and the controls are not alike."
    result = f"earned {profit:,.0f}" if profit >= 0 else f"lost {-profit:,.0f}"
    doubt = ", so it is too early to tell whether the offer pays" if low <= 0 <= high else ""
    costs = " That rests on placeholders for the costs." if pooled.on_placeholders else ""
    return f"{subject} {result} ({_interval(figures, 'profit', '{:,.0f}')}){doubt}.{costs}"


def campaign_headlines(pooled: Pooled | None) -> list[Headline]:
    if pooled is None or pooled.figures["profit"] is None:
        return []
    return [
        Headline(label, f"{pooled.figures[key]:,.0f}", _interval(pooled.figures, key, "{:,.0f}"))
        for key, label in {"profit": "Profit so far", "saved": "Customers saved so far"}.items()
    ]


def campaigns_section(listing: Listing, follow_ups: Mapping[date, FollowUp]) -> Section:
    if listing.campaigns.all_offers is None:
        if listing.controls:
            return Section(TITLE, "No campaign's outcomes are known yet.")
        text = "None has had a control group. The option control of score holds one out."
        return Section(TITLE, text)

    sentences = [
        earnings_sentence(listing.campaigns.all_offers),
        *_effect(listing.campaigns.all_offers.figures),
    ]
    if (
        listing.campaigns.this_offer
        and listing.campaigns.this_offer != listing.campaigns.all_offers
    ):
        sentences += ["The offer has changed. With the present one:"]
        sentences += [earnings_sentence(listing.campaigns.this_offer)]
    sentences += _acceptance(listing)
    sentences.append("These intervals are wider than usual, since they are looked at every period.")

    measured = {day: each.campaign for day, each in follow_ups.items() if each.campaign}
    each = pd.DataFrame(list(measured.values()), dtype=float)
    if each.empty:
        return Section(TITLE, " ".join(sentences))
    columns = {
        "treated": ("To call", "{:,.0f}"),
        "controls": ("Controls", "{:,.0f}"),
        "treated_rate": ("Of whom churned", "{:.1%}"),
        "control_rate": ("Of controls", "{:.1%}"),
        "profit": ("Profit", "{:,.0f}"),
    }
    frame = pd.DataFrame(
        {"List": list(map(str, measured))}
        | {title: each[key].map(text.format, "ignore") for key, (title, text) in columns.items()}
    )
    caption = (
        "One campaign's figures are mostly luck, so go by the pooled ones. Those pool the controls"
        " too, and so differ a little from this table's sum. Customers count as they were"
        " drawn, even if they were not reached or had left before a late list."
    )
    table = Table("campaigns", "Each campaign, the latest first", frame[::-1], caption)
    days, total = pd.to_datetime(list(measured)).to_numpy(), each["profit"].cumsum().to_numpy()
    lines = [Line("profit", days, total, "points"), Line("break-even", days, 0 * total, "guide")]
    chart = LineChart("profit_so_far", "The campaigns' profit, added up", "", "", lines, "date")
    return Section(TITLE, " ".join(sentences), [table], [chart] if len(each) > 1 else [])


def _effect(figures: Figures) -> list[str]:
    if figures["effect"] is None:
        return []
    low, high = (-100 * (figures[end] or 0) for end in ("effect_high", "effect_low"))
    return [
        f"Of the {figures['treated']:,.0f} who were to be called, {figures['treated_rate']:.1%}"
        f" churned, and of the {figures['controls']:,.0f} controls {figures['control_rate']:.1%}."
        f" With the offer, the rate was {change_in_words(-figures['effect'])} (95% interval"
        f" {limits_in_words(low, high, 'lower', 'higher', '.1f')})."
    ]


def _acceptance(listing: Listing) -> list[str]:
    figures = listing.campaigns.this_offer.figures if listing.campaigns.this_offer else {}
    if figures.get("acceptance") is None:
        return []
    used = "" if listing.measured_acceptance else ", which is too loose to replace the guess"
    interval = _interval(figures, "acceptance", "{:.0%}")
    return [f"The offer kept {figures['acceptance']:.0%} of the churners ({interval}){used}."]


def _interval(figures: Figures, key: str, text: str) -> str:
    low, high = (text.format(figures[f"{key}_{end}"]) for end in ("low", "high"))
    return f"95% interval {low} to {high}"
