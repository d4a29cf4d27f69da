"""Each shipped calibration and filter model has a recipe, with the settings that made it."""

import json

import pytest

from training import dedx_calibrations, filter_models
from unhelix.cli import _parser


@pytest.mark.parametrize(
    ("script", "command"), [(dedx_calibrations, "pid calibrate"), (filter_models, "filter train")]
)
def test_recipes_match_the_shipped_files(script, command):
    assert set(script.RECIPES) == {path.stem for path in script.SHIPPED.glob("*.json")}
    for name, options in script.RECIPES.items():
        asked = vars(_parser(command.split()[0]).parse_args(f"{command} {options}".split()))
        made = json.loads((script.SHIPPED / f"{name}.json").read_text())["provenance"]
        made = made.get("training", made)
        stated = {key for key in made if asked.get(key) is not None} - {"command"}
        assert len(stated) >= 4
        assert {key: asked[key] for key in stated} == {key: made[key] for key in stated}, name
