"""One fold's metric, and each row's part in its sampling error.

Each metric here is a combination of means over rows. A row's deviation is its distance from those
means, scaled so that the squares of all deviations add up to the metric's variance. Deviations are
linear, so two models' deviations, subtracted row by row, are those of their difference.
"""

from collections.abc import Callable

import numpy as np

from churnflow.arrays import Floats, Ints
from churnflow.metrics.multiclass import wpcc
from churnflow.metrics.ranking import placements
from churnflow.stats.qini import qini_deviations


def auc_deviations(codes: Ints, score: Floats) -> tuple[float, Floats]:
    churned = codes == 1
    values = placements(churned, score)
    return float(values[churned].mean()), _from_class_means(values, codes)


def mean_auc_deviations(codes: Ints, table: Floats) -> tuple[float, Floats]:
    present = np.flatnonzero(np.bincount(codes))
    aucs, deviations = zip(
        *(auc_deviations((codes == code).astype(np.intp), table[:, code]) for code in present),
        strict=True,
    )
    return float(np.mean(aucs)), np.mean(deviations, axis=0)


def pcc_deviations(codes: Ints, table: Floats) -> tuple[float, Floats]:
    hits = table.argmax(axis=1) == codes
    return float(hits.mean()), _from_class_means(hits.astype(float), np.zeros_like(codes))


def wpcc_deviations(codes: Ints, table: Floats) -> tuple[float, Floats]:
    """Over K classes, wPCC is (the sum of the recalls - PCC) / (K - 1)."""
    predicted = table.argmax(axis=1)
    of_recalls = _from_class_means((predicted == codes).astype(float), codes)
    _, of_pcc = pcc_deviations(codes, table)
    classes = np.count_nonzero(np.bincount(codes))
    return wpcc(codes, predicted), (of_recalls - of_pcc) / (classes - 1)


DEVIATIONS: dict[str, Callable[[Ints, Floats], tuple[float, Floats]]] = {
    "auc": auc_deviations,
    "mean_auc": mean_auc_deviations,
    "pcc": pcc_deviations,
    "wpcc": wpcc_deviations,
    "qini": qini_deviations,
}


def pooled_auc_error(codes: Ints, deviations: Floats, units: Ints) -> float:
    """The AUC's standard error if churners vary as stayers do, which they must without a signal.

    That goes for how alike the rows of a unit are too, as far as churners share units.
    """
    sizes = np.bincount(codes)
    values, rare = deviations * sizes[codes], codes == sizes.argmin()
    alike = np.square(np.bincount(units, values)).sum()
    most = np.square(values).sum() * np.bincount(units[rare])[units[rare]].mean()
    squares = np.clip(alike, np.square(values).sum(), most)
    return float(np.sqrt(squares / len(codes) * (1 / sizes).sum()))


def _from_class_means(values: Floats, codes: Ints) -> Floats:
    """Deviations of values between 0 and 1 from the mean of their class.

    A row that is alone in its class is its own mean and would seem certain. It is measured from a
    half instead, which allows for the most that it could vary.
    """
    sizes = np.bincount(codes)
    alone = sizes < 2
    means = np.where(alone, 0.5, np.bincount(codes, weights=values) / np.maximum(sizes, 1))
    scales = np.sqrt(np.where(alone, 1, sizes * (sizes - 1.0)))
    return np.asarray((values - means[codes]) / scales[codes])
