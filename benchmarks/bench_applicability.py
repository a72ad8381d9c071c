"""How well the area of applicability finds a class that the model was not trained on.

Each class in turn is left out. The default `classify` is trained on half of the sites of each other
class, and `applymodel` maps its applicability. The method was designed on the first three scenes.
"""

import numpy as np
from harness import heading, picked, row, scratch
from osgeo import gdal
from scenes import FILES, Labelled

from canopymap.algorithms.jobs.apply import apply_model
from canopymap.algorithms.jobs.classify import Outputs, classify
from canopymap.algorithms.mapping.writing import MapPaths
from canopymap.algorithms.model.file import load_model


def trials(labelled):
    """For each class: the flagged proportion of it, and of the other classes' held-out sites."""
    model, flags = scratch("m.canopymodel"), scratch("applicability.tif")
    for left_out in range(len(labelled.names)):
        trained, tested = labelled.split(left_out)
        unknown = labelled.truth == left_out
        sites = labelled.sites(sorted(set(trained) - set(labelled.site[unknown].tolist())))
        classify(labelled.scene, sites, Outputs(model=model))
        apply_model(labelled.scene, load_model(model), MapPaths(applicability=flags))
        outside = gdal.Open(flags).ReadAsArray() == 0
        yield outside[unknown].mean(), outside[np.isin(labelled.site, tested) & ~unknown].mean()


def main():
    heading(
        "A class that was left out of training: pixels flagged",
        *("Scene", "Of that class", "Of the other classes", "Classes of which most is flagged"),
    )
    for title in picked(FILES):
        found = np.array(list(trials(Labelled(title))))
        means = (f"{100 * mean:.0f} %" for mean in found.mean(axis=0))
        row(title, *means, f"{np.count_nonzero(found[:, 0] > 0.5)} of {len(found)}")
