"""How often `compare` finds that equal conditions differ, at p < 0.05.

    python benchmarks/false_positives.py

Images have 1 to 50 cells. An image's mean is normal around its condition's, and a cell's value is
normal around that, with a deviation of 10. Angles are the same values, wrapped at 180 degrees.
"""

import numpy as np
import pandas as pd
from scipy import stats
from timing import print_table

from napari_textureflow.analysis.compare import Observations

STUDIES, AT_ONCE = 4000, 100
#: For each condition: its images, and the deviation of their means.
DESIGNS = [
    ((3, 5), (3, 5)),
    ((6, 5), (6, 5)),
    ((4, 12), (12, 3)),
    ((20, 3), (8, 12)),
    ((10, 25), (10, 10)),
    ((10, 1000), (10, 1000)),
]


def cells(random, condition, images, deviation):
    file = np.repeat(np.arange(images), random.integers(1, 51, images))
    value = random.normal(0, deviation, images)[file] + random.normal(0, 10, len(file))
    return pd.DataFrame({"folder": condition, "file": file, "value": value})


def p_values(random, design):
    """For each of some studies: of the linear column, of the angle, and with cells as the unit."""
    parts = [cells(random, name, *design[name % 2]) for name in range(2 * AT_ONCE)]
    table, found = pd.concat(parts).assign(mean_angle=lambda t: t.value % 180), []
    firsts = range(0, len(parts), 2)
    for column in ("value", "mean_angle"):
        seen = Observations.of(table, column)
        tests = (seen.test(a, seen.estimate(a), a + 1, seen.estimate(a + 1)) for a in firsts)
        found.append([test["p_value"] for test in tests])
    naive = (stats.ttest_ind(parts[a].value, parts[a + 1].value, equal_var=False) for a in firsts)
    return np.array([*found, [test.pvalue for test in naive]])


def rows():
    random = np.random.default_rng(0)
    for design in DESIGNS:
        found = np.hstack([p_values(random, design) for _ in range(STUDIES // AT_ONCE)])
        images, deviations = (" and ".join(map(str, pair)) for pair in zip(*design, strict=True))
        yield images, deviations, *(f"{share:.1%}" for share in (found < 0.05).mean(axis=1))


if __name__ == "__main__":
    print_table(["Images", "Deviations", "Linear", "Circular", "If cells were the unit"], rows())
