"""Comparing a column between conditions. docs/studies.md has the formulas."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..core import angles
from ..core.arrays import Array
from .columns import circle_start, heading, measurements, period_of, unit_of

DEFAULT_COLUMN = "order_parameter"
#: With fewer observations, a condition's variance is too uncertain for the test to hold its level.
_FEWEST = 3

#: The columns that together name an image, as far as a table has them.
_IMAGE = ("folder", "file", "scene")
#: The columns that split a region into parts whose mean would stand for none of them.
_PARTS = ("texture", "family")
#: A few fibres look ordered by chance, so in these columns a region counts by its signal.
_ORDERS = ("order_parameter", "spread", "concentration", *(f"eigenvalue_{k}" for k in (1, 2, 3)))
#: Its sign flips where the azimuth wraps, so its magnitude is compared.
_RISE = "mean_elevation"
_LOAD = "tf.load_table(path) reads a CSV file with any separator, letter case or title."


def compare(
    table: pd.DataFrame,
    column: str = DEFAULT_COLUMN,
    *,
    by: str | None = None,
    per: str | None = None,
    period: float | None = None,
) -> pd.DataFrame:
    """Compare a column between each pair of conditions, by Welch's t-test [1]_.

    The cells and frames of an image are not independent, so each image's mean is one observation.
    In its mean order, a region counts by its ``total_signal``: a few fibres look ordered by chance.

    Parameters
    ----------
    table : DataFrame
        What ``textureflow summarize`` wrote, or any table with a ``file`` column. An image is
        named by ``folder``, ``file`` and ``scene`` together. `load_table` reads a saved one.
    column : str, optional
        Any column of numbers. Rows without a finite value are left out, and counted as missing.
        ``mean_elevation`` is taken without its sign, which flips where the azimuth wraps.
    by : str, optional
        The column that names the condition: by default ``condition``, or else ``folder``.
    per : str, optional
        A column that groups images, such as ``animal``. Each group is then one observation: the
        mean of its images' means.
    period : float, optional
        The period of an angle, or ``math.inf`` for a linear column. By default, directions such
        as ``mean_angle`` have the table's ``period``, or else 180, and all else is linear.

    Returns
    -------
    DataFrame
        A row for each pair. ``difference`` is ``mean_b - mean_a``, with the 95% interval from
        ``ci_low`` to ``ci_high``. ``p_holm`` is ``p_value`` adjusted for the number of pairs.
        Where no test is possible, as with under 3 images, they are NaN and ``note`` says why.

    References
    ----------
    .. [1] B. L. Welch, Biometrika 34, 28-35, 1947.

    Examples
    --------
    >>> import pandas as pd, napari_textureflow as tf
    >>> table = pd.DataFrame({"folder": [*"aaabbb"], "file": [*"123123"]})
    >>> table["mean_angle"] = [170, 175, 180, 10, 15, 20]
    >>> tf.compare(table, "mean_angle")[["difference", "ci_low", "ci_high", "p_value"]].round(2)
       difference  ci_low  ci_high  p_value
    0        20.0    8.55    31.45     0.01
    """
    return Observations.of(table, column, by=by, per=per, period=period).compare()


class Estimate(NamedTuple):
    """A condition's mean, the deviation that gives its standard error, and their count."""

    mean: float
    deviation: float
    size: int


@dataclass(frozen=True)
class Observations:
    """A column's values, and the means of them that are independent."""

    column: str
    #: The column's name in words, with its unit.
    heading: str
    #: What one observation is, such as "image".
    per: str
    #: Infinite for a linear column. Angles run from `start`.
    period: float
    start: float
    #: Whether regions count by their signal in an image's mean.
    is_weighted: bool
    conditions: list[Any]
    #: Both have the columns condition, observation (a number) and value.
    rows: pd.DataFrame
    means: pd.DataFrame
    #: How many rows of each condition have no finite value.
    missing: Counter[Any]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        column: str,
        *,
        by: str | None = None,
        per: str | None = None,
        period: float | None = None,
    ) -> Self:
        """Average `column` over each image, and then over each group. See `compare`."""
        if not isinstance(table, pd.DataFrame):
            raise TypeError(f"The table must be a DataFrame. {_LOAD}")
        by = by or ("condition" if "condition" in table else "folder")
        table, per = table.dropna(how="all").reset_index(drop=True), None if per == "file" else per
        _check(table, column, by, per)
        if column == "axis" and period is None:
            raise ValueError(
                "Select defects of one charge, and give the period: 360 for +1/2, 120 for -1/2."
            )
        period = period_of(column, table) if period is None else period
        if not period > 0:
            raise ValueError(f"The period must be positive, not {period}.")
        image = _numbered(table, by, *(name for name in _IMAGE if name in table))
        group = image if per is None else _numbered(table, by, per)
        if group.groupby(image).nunique().max() > 1:
            raise ValueError(f"One image has several values of {per}, which are not independent.")
        values, title = table[column].astype(float), heading(column, table)
        if column == _RISE:
            values, title = abs(values), f"{title}, without sign"
        known, start = np.isfinite(values), circle_start(values, period)
        rows = pd.DataFrame({"condition": table[by], "observation": group, "value": values})
        rows = rows.assign(image=image)[known]
        if column in _ORDERS and "total_signal" in table:
            rows["weight"] = _weights(table[known], image[known])
        images = _means(rows, ["condition", "observation", "image"], period, start)
        return cls(
            column,
            title,
            per or "image",
            period,
            start,
            is_weighted="weight" in rows and bool((rows["weight"] != 1).any()),
            conditions=list(table[by].unique()),
            rows=rows,
            means=_means(images, ["condition", "observation"], period, start),
            missing=Counter(table[by][~known]),
        )

    @property
    def is_circular(self) -> bool:
        return math.isfinite(self.period)

    def estimate(self, condition: Any) -> Estimate:
        """The mean of one condition's observations."""
        values = self.means["value"][self.means["condition"] == condition].to_numpy(float)
        if len(values) < 2:
            return Estimate(values[0] if len(values) else math.nan, math.nan, len(values))
        if self.is_circular:
            return _circular_estimate(values, self.period, self.start)
        return Estimate(values.mean(), values.std(ddof=1), len(values))

    def compare(self) -> pd.DataFrame:
        """The table of `compare`."""
        if len(self.conditions) < 2:
            raise ValueError("There is only one condition, so there is nothing to compare.")
        estimates = {name: self.estimate(name) for name in self.conditions}
        pairs = itertools.combinations(estimates.items(), 2)
        table = pd.DataFrame([self.test(*first, *second) for first, second in pairs])
        table.insert(table.columns.get_loc("p_value") + 1, "p_holm", _holm(table["p_value"]))
        return table

    def test(self, name_a: Any, a: Estimate, name_b: Any, b: Estimate) -> dict[str, Any]:
        """One row of `compare`."""
        from scipy import stats

        difference, half_width, p_value = b.mean - a.mean, math.nan, math.nan
        if self.is_circular:
            difference = float(angles.difference(b.mean, a.mean, self.period))
        note = self._obstacle(name_a, a) or self._obstacle(name_b, b)
        squared_errors = np.array([one.deviation**2 / max(one.size, 1) for one in (a, b)])
        error = math.sqrt(squared_errors.sum())
        if not note and error <= 1e-12 * max(abs(a.mean), abs(b.mean)):  # rounding alone
            note = f"No test: {self.column} does not vary within the conditions."
        if not note:
            test = stats.ttest_ind_from_stats(difference, *b[1:], 0, *a[1:], equal_var=False)
            freedom = error**4 / (squared_errors**2 / (a.size - 1, b.size - 1)).sum()
            half_width = min(error * stats.t.ppf(0.975, freedom), self.period / 2)
            p_value = test.pvalue
        kind = " of mean directions" * self.is_circular + " of magnitudes" * (self.column == _RISE)
        return {
            "column": self.column,
            "condition_a": name_a,
            "condition_b": name_b,
            "n_a": a.size,
            "n_b": b.size,
            "mean_a": a.mean,
            "mean_b": b.mean,
            "difference": difference,
            "ci_low": difference - half_width,
            "ci_high": difference + half_width,
            "p_value": p_value,
            "missing_a": self.missing[name_a],
            "missing_b": self.missing[name_b],
            "per": self.per,
            "test": "Welch's t-test" + kind,
            "note": note,
        }

    def _obstacle(self, name: Any, estimate: Estimate) -> str:
        if estimate.size < _FEWEST:
            return f"Too few {self.per}s to test: {name} has {estimate.size}, and needs {_FEWEST}."
        if math.isinf(estimate.deviation):
            return f"No test: the {self.per}s of {name} have no direction in common."
        return ""


def describe(pair: pd.Series) -> str:
    """One row of `compare`, in words."""
    start = f"{pair.condition_b} \N{MINUS SIGN} {pair.condition_a}: {pair.difference:+.3g}"
    if pair.note:
        return f"{start}. {pair.note}" if math.isfinite(pair.difference) else str(pair.note)
    adjusted = "" if pair.p_holm == pair.p_value else f" (Holm: {pair.p_holm:.2g})"
    missing = (
        f" Rows with no value: {pair.missing_a} of {pair.condition_a}, "
        f"{pair.missing_b} of {pair.condition_b}."
    )
    return (
        f"{start} (95% CI {pair.ci_low:.3g} to {pair.ci_high:.3g}), "
        f"p = {pair.p_value:.2g}{adjusted}, n = {pair.n_b} and {pair.n_a} {pair.per}s."
    ) + missing * bool(pair.missing_a or pair.missing_b)


def _check(table: pd.DataFrame, column: str, by: str, per: str | None) -> None:
    if table.empty:
        raise ValueError("The table has no rows.")
    if column not in table or not pd.api.types.is_numeric_dtype(table[column]):
        if column in table:
            words = table[column][pd.to_numeric(table[column], errors="coerce").isna()].dropna()
            found = f"That one holds text, such as {[*words, *table[column]][0]!r}"
        else:
            found = "It has: " + ", ".join(measurements(table) or map(repr, table))
        raise ValueError(f"The table has no column of numbers named {column!r}. {found}. {_LOAD}")
    for name, role in (("file", "image"), (by, "condition"), (per, per)):
        if name is not None and (name not in table or table[name].isna().any()):
            raise ValueError(
                f"Each row must name its {role}, in a column {name!r}. Remove any row of totals. "
                'pandas reads names such as "None" and "NA" as empty; tf.load_table does not.'
            )
    for name in _PARTS:
        if name in table and table[name].nunique() > 1:
            raise ValueError(f"Compare one {name} at a time: select its rows of the table.")
    samples = table.drop_duplicates("unit") if "unit" in table else table[:1]
    if len(units := {unit_of(column, samples.iloc[[i]]) for i in range(len(samples))}) > 1:
        raise ValueError(f"{column} is in different units: {', '.join(sorted(units))}.")
    if "folder" in table:  # without it, equal names in two conditions are two images
        image = _numbered(table, *(name for name in _IMAGE if name in table))
        if table[by].groupby(image).nunique().max() > 1:
            raise ValueError(f"One image has several values of {by}, which are not independent.")


def _weights(table: pd.DataFrame, image: pd.Series) -> pd.Series:
    """Each row's signal, over the mean of those in its frame: a faint frame counts no less."""
    signal = table["total_signal"]
    frames = [image, table["frame"]] if "frame" in table else image
    return (signal / signal.groupby(frames).transform("mean")).fillna(1)


def _numbered(table: pd.DataFrame, *names: str) -> pd.Series:
    """For each row, a number that stands for its values in these columns."""
    return table.groupby([*dict.fromkeys(names)], sort=False, dropna=False, observed=True).ngroup()


def _means(rows: pd.DataFrame, keys: list[str], period: float, start: float) -> pd.DataFrame:
    """The mean value of each group of rows, by their ``weight`` if they have one."""

    def mean(values: pd.Series) -> pd.Series:
        terms = pd.DataFrame({"value": values, "weight": rows.get("weight", 1)})
        terms["value"] *= terms["weight"]
        sums = terms.groupby([rows[key] for key in keys], sort=False, observed=True).sum()
        return (sums["value"] / sums["weight"]).rename("value")

    if math.isinf(period):
        return mean(rows["value"]).reset_index()
    phase = (rows["value"] - start) * (2 * np.pi / period)
    direction = np.arctan2(mean(np.sin(phase)), mean(np.cos(phase))) * (period / (2 * np.pi))
    return (start + angles.wrap(direction, period)).reset_index()


def _circular_estimate(values: Array, period: float, start: float) -> Estimate:
    """By the delta method, a mean phase varies as sin(phase - mean) / rho does."""
    degrees, size = period / (2 * np.pi), len(values)
    phasors = np.exp(1j * (values - start) / degrees)
    resultant = phasors.mean()
    phase = np.angle(resultant)
    # Without its bias, or angles at random would seem to share a direction.
    rho_squared = (size * abs(resultant) ** 2 - 1) / (size - 1)
    sines = (phasors * np.exp(-1j * phase)).imag
    deviation = sines.std(ddof=1) / math.sqrt(rho_squared) if rho_squared > 0 else math.inf
    return Estimate(start + angles.wrap(phase * degrees, period), deviation * degrees, size)


def _holm(p_values: pd.Series) -> pd.Series:
    """Holm's step-down adjustment, over the pairs that were tested."""
    rising = p_values.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
