"""The abbreviations and terms that a report may use. It spells out those that it does."""

import re

ABBREVIATIONS = {
    "holdout": "the rows that were kept back from training, to test the model on",
    "champion": "the version of the model that is in use",
    "AUC": "the area under the ROC curve, or how often a churner (or a product's buyer) is ranked"
    " above another customer; guessing gives 0.5",
    "PCC": "the percentage correctly classified",
    "wPCC": "weighted PCC, the mean share found of each class, with more weight on the rarer ones",
    "Top-decile lift": "the churn rate of the riskiest tenth, over that of everyone",
    "Lift at the churn rate": "like top-decile lift, but calling as many customers as churn",
    "EMPC": "the expected maximum profit a customer, with an uncertain acceptance rate",
    "Qini": "how many more outcomes are won by calling in the model's order than at random, as a"
    " share of all customers and averaged over every length of the list; chance gives 0",
    "S-learner": "one model of the outcome, with the offer as a feature",
    "X-learner": "a model of each arm's outcomes less those that the other arm's model predicts",
    "DR-learner": "a model of each customer's doubly robust estimate of the effect",
    "LR": "logistic regression",
    "CL": "conditional logit",
    "MNL": "multinomial logit",
    "NB": "naive Bayes",
    "RMNL": "Random MNL, an ensemble of multinomial logits on random features",
    "RNB": "Random NB, an ensemble of naive Bayes models on random features",
    "_100": "all the members of an ensemble",
    "_10": "the best tenth of the members",
    "RF": "random forest",
    "wRF": "weighted random forest",
    "GBM": "gradient boosting machine",
    "SVM": "support vector machine",
    "Blend": "a weighted combination of several models",
    "CUBE": "a way to sample stayers that keeps their means",
    "TPE": "the tree-structured Parzen estimator, by which Optuna picks the next trial",
    "mtry": "the number of random features that a forest tries at each split",
    "m": "the number of random features that each member of an ensemble gets",
}


def abbreviations_in(text: str) -> dict[str, str]:
    """Those that it uses, with their meanings.

    >>> list(abbreviations_in("RMNL_10 has the best wPCC, at m = 4"))
    ['wPCC', 'RMNL', '_10', 'm']
    """
    return {
        term: meaning for term, meaning in ABBREVIATIONS.items() if re.search(_pattern(term), text)
    }


def _pattern(term: str) -> str:
    start = "(?<=RMNL|.RNB)" if term.startswith("_") else r"\b"
    return rf"{start}{term}(?![^\W_])"
