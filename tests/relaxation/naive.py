"""Slow and obvious versions of the kernels. They import nothing from the package."""

import itertools

import numpy as np


def right_helicoid(kappa_t, kappa_n, x, y):
    """Proposition 3: the orientation around a point where it is 0."""
    return np.arctan2(kappa_t * x + kappa_n * y, 1 + kappa_n * x - kappa_t * y)


def supports(table, orientation, curvature, confidence, row, col, own_orientation):
    """Equation 7 for each curvature class. The arrays are (directions, rows, cols)."""
    radius, total = len(table) // 2, 0
    for rank, other_row, other_col in np.ndindex(orientation.shape):
        down, across = other_row - row + radius, other_col - col + radius
        if 0 <= down < len(table) and 0 <= across < len(table):
            other = rank, other_row, other_col
            turn = (int(orientation[other]) - int(own_orientation)) % table.shape[3]
            total = total + table[down, across, curvature[other], turn] * float(confidence[other])
    return total


def normalised(support, beta, rho_min):
    """Section 3.4, for a support in units of s_max."""
    s_min = rho_min / 2
    return ((1 + beta) * support - beta - s_min) / (1 - s_min)


def updated(confidence, support, delta, beta, rho_min):
    """Equation 12."""
    return min(1, max(0, confidence + delta * normalised(support, beta, rho_min)))


def disc_sum(plane, radius):
    rows, cols = np.indices(plane.shape)
    sums = np.zeros(plane.shape)
    for row, col in np.ndindex(plane.shape):
        sums[row, col] = plane[np.hypot(rows - row, cols - col) <= radius].sum()
    return sums


def helicoid_fit(angle, row, col, reach):
    """The least-squares angle and gradient at one point of a field that lies near 0."""
    from scipy.optimize import least_squares

    rows, cols = np.indices(angle.shape)
    x, y = cols - col, row - rows
    weight = np.clip(1 - (x**2 + y**2) / reach**2, 0, None)

    def residuals(guess):
        return (np.sqrt(weight) * (guess[0] + right_helicoid(*guess[1:], x, y) - angle)).ravel()

    return least_squares(residuals, [0, 0, 0]).x


def mean_of_neighbours(angle, values, weights, row, col, farthest, tolerance):
    for radius in range(1, farthest + 1):
        near = [
            point
            for point in itertools.product(*map(range, angle.shape))
            if 0 < max(abs(point[0] - row), abs(point[1] - col)) <= radius
            and abs((angle[point] - angle[row, col] + np.pi / 2) % np.pi - np.pi / 2) < tolerance
            and weights[point] > 0
        ]
        if near:
            return np.average([values[p] for p in near], weights=[weights[p] for p in near])
    return np.nan
