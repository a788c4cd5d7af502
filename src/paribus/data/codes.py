"""Spotting numbers that probably stand for a gap. They are named, never recoded."""

import re

import numpy as np

from paribus.core.arrays import Floats

_CODE = re.compile(r"-[1-9]|[789]|-?(9+[6-9]|8{2,}|7{2,})(\.9+)?")


def likely_codes(values: Floats) -> list[float]:
    """Customary codes that lie well outside the other values. `values` are distinct and sorted."""
    ends = {*values[:3].tolist(), *values[-3:].tolist()}
    suspects = [value for value in ends if _CODE.fullmatch(f"{value:.10g}")]
    others = np.setdiff1d(values, suspects)
    if len(others) < 2:
        return []
    low, high = others[0], others[-1]
    margin = max((high - low) / 2, 3)
    return sorted(value for value in suspects if not low - margin <= value <= high + margin or value < -4 < 0 <= low)
