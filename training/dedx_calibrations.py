"""Remake the shipped dE/dx calibrations, or those that are named."""

from training.shipped import remake
from unhelix.pid.calibration import SHIPPED

#: The options of `unhelix pid calibrate` for each.
RECIPES = {
    "atlas-pixel": "--sensor atlas-pixel --clusters 10000",
    "odd-pixel": "--sensor odd-pixel --clusters 10000",
    "odd-smart-pixel": "--sensor odd-smart-pixel --clusters 10000",
    "silicon": "--sensor silicon --clusters 20000",
    "smart-pixel": "--sensor smart-pixel --clusters 10000 --field 3.8",
}

if __name__ == "__main__":
    remake("pid calibrate", RECIPES, SHIPPED, __doc__)
