"""A model from every tool of release 0.2.0 still gives the result that it gave then."""

from pathlib import Path

import numpy as np
import pytest
from support import read_valid, run
from tables import column
from tool_calls import Kit

FOLDER = Path(__file__).with_name("models") / "every-tool"
IMAGE = FOLDER / "image.tif"


@pytest.mark.parametrize("model", sorted(FOLDER.glob("*.canopymodel")), ids=lambda path: path.stem)
def test_a_saved_model_gives_its_result(model):
    with np.load(FOLDER / "expected.npz") as saved:
        expected = saved[model.stem]
    if model.stem == "standfeatures":
        stands = run("standfeatures", INPUT=IMAGE, STANDS=Kit().stands, RECIPE=model)["OUTPUT"]
        found = column(stands, "Band_2_mean")
    else:
        found = read_valid(run("applymodel", INPUT=IMAGE, MODEL=model)["OUTPUT"])
        # Of a result on the image's grid, every third row and column was kept.
        found = found if model.stem.startswith("regression") else found[:, ::3, ::3]
    np.testing.assert_allclose(found, expected, 1e-4, 1e-5)
