"""Whether two shares of users differ."""

from math import hypot, sqrt
from statistics import NormalDist

FALSE_ALARMS = 0.05

Share = tuple[int, int]  # successes, of users


def lift(arm: Share, control: Share, comparisons: int) -> tuple[float, float, float]:
    """The arm's rate less the control's, and the ends of its interval.

    The method is Newcombe's (1998, "Interval estimation for the difference between independent
    proportions"), which holds for rare events too. Intervals are widened so that, of so many `comparisons`
    between equal arms, any excludes 0 in about 5% of experiments (Bonferroni).
    """
    z = NormalDist().inv_cdf(1 - FALSE_ALARMS / comparisons / 2)
    (rate, low, high), (base, base_low, base_high) = _wilson(*arm, z), _wilson(*control, z)
    difference = rate - base
    return (
        difference,
        difference - hypot(rate - low, base_high - base),
        difference + hypot(high - rate, base - base_low),
    )


def _wilson(successes: int, users: int, z: float) -> tuple[float, float, float]:
    centre = (successes + z * z / 2) / (users + z * z)
    margin = z * sqrt(successes * (users - successes) / users + z * z / 4) / (users + z * z)
    return successes / users, centre - margin, centre + margin
