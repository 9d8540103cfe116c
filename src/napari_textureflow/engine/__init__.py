"""Arrays in, arrays out. Only this package imports numba."""
