"""Prints the polynomials of kernel/logarithm.h and src/random, highest power first."""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60


def quantile_over_x(w: mp.mpf) -> mp.mpf:
    """The normal quantile of (1 + x) / 2, over x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.sqrt(2) * mp.erfinv(x) / x


def log_remainder(f: mp.mpf) -> mp.mpf:
    return (mp.log1p(f) - f) / f**2


def of_root(root: mp.mpf) -> mp.mpf:
    return quantile_over_x(root**2)


# The function, the least and greatest argument, the centre, the degree, and the digits to print.
FITS: dict[str, tuple[Callable[[mp.mpf], mp.mpf], float, float, float, int, int]] = {
    "f32 log": (log_remainder, -0.3, 0.42, 0, 8, 9),
    "f32 middle": (quantile_over_x, 0, 5, 0, 9, 9),
    "f32 tails": (of_root, 2.23, 4.64, 3.5, 11, 9),
    "f64 middle": (quantile_over_x, 0, 6.25, 3.125, 23, 17),
    "f64 tails": (of_root, 2.5, 4, 3.25, 19, 17),
    "f64 far tails": (of_root, 4, 6.62, 5.25, 21, 17),
}

for name, (function, least, greatest, centre, degree, digits) in FITS.items():
    terms, error = mp.chebyfit(
        lambda offset, function=function, centre=centre: function(offset + centre),
        [least - centre + 1e-20 * mp.mpf(1), greatest - centre],
        degree + 1,
        error=True,
    )
    print(f"{name}, within {mp.nstr(error, 2)}:", ", ".join(mp.nstr(t, digits) for t in terms))
