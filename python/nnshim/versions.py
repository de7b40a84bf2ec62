"""Android's versions, and the NNAPI feature level of each."""

import re

from nnshim.errors import InvalidError

# Levels 6 and 7 belong to no release: they reached Android 12 as updates of the NNAPI module.
FEATURE_LEVELS = {"8.1": 1, "9": 2, "10": 3, "11": 4, "12": 5, "13+": 8}
_API_LEVELS = {27: 1, 28: 2, 29: 3, 30: 4, 31: 5, 32: 5}
_API_LEVELS_WITHOUT_NNAPI = range(21, 27)


def feature_level_of(android: float | str) -> int:
    """`android` is a version from 8.1, or an API level from 27."""
    found = re.fullmatch(r"(\d+(\.\d+)?)(\.\d+|L|\+)?", str(android), re.ASCII)  # also "8.1.0", "12L" and "13+"
    number = float(found[1]) if found else 0
    if number in _API_LEVELS:
        return _API_LEVELS[int(number)]
    levels = [level for version, level in FEATURE_LEVELS.items() if float(version.removesuffix("+")) <= number]
    if not levels or number in _API_LEVELS_WITHOUT_NNAPI:
        raise InvalidError(f"Android {android} has no NNAPI; expected a version from 8.1, or an API level from 27")
    return levels[-1]


def version_with(level: int) -> str:
    """The first version that has this feature level."""
    return next(version for version, has in FEATURE_LEVELS.items() if has >= level).removesuffix("+")
