"""Remake the shipped models of the cluster filter, or those that are named."""

from training.shipped import remake
from unhelix.pixelfilter.model import SHIPPED

#: The options of `unhelix filter train` for each.
RECIPES = {
    "odd-layer-1": "--odd-layer 1 --support-vectors 64 --gamma 0.3 --soft-weight 0.05",
    "odd-layer-2": "--odd-layer 2 --support-vectors 128",
    "odd-layer-3": "--odd-layer 3 --support-vectors 64 --gamma 0.15 --soft-weight 0.2",
    "odd-layer-4": "--odd-layer 4 --support-vectors 64 --gamma 0.15 --soft-weight 0.2",
    "smart-pixel": "",
    "smart-pixel-device": "--device",
    "smart-pixel-slices": "--slices --support-vectors 1024 --gamma 0.25 --soft-weight 0.06",
}

if __name__ == "__main__":
    remake("filter train", RECIPES, SHIPPED, __doc__)
