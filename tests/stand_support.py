"""Ways to make tables and read the stand tools' layers."""

import csv

import numpy as np
from qgis.core import QgsVectorLayer
from support import TRANSFORM, UTM, box, run, scratch_layer, temporary
from tables import records


def layer_of(result):
    output = result["OUTPUT"]
    return output if isinstance(output, QgsVectorLayer) else QgsVectorLayer(output)


def columns_of(result):
    """Numeric fields as float arrays, with NaN for null, and the rest as lists."""
    layer = layer_of(result)
    rows = records(layer)
    found = ((field, [row[field.name()] for row in rows]) for field in layer.fields())
    return {f.name(): np.array(column, float) if f.isNumeric() else column for f, column in found}


def write_csv(columns, delimiter=",", path=None):
    path = str(path or temporary("table.csv"))
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([list(columns), *zip(*columns.values())])
    return path


def inventory(count=120, seed=0):
    """volume = 200 + 30·a − 20·b + 40 for pine, with noise of deviation 5. `c` tells nothing."""
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, count)).round(4)
    species = random.choice(["fir", "pine", "spruce"], count)
    volume = (200 + 30 * a - 20 * b + 40 * (species == "pine") + 5 * noise).round(2)
    found = {"a": a, "b": b, "c": c, "species": species, "volume": volume}
    return {name: column.tolist() for name, column in found.items()}


def train(table, **settings):
    """A quick regression of `inventory`."""
    usual = {"TARGET": "volume", "PREDICTORS": ["a", "b", "c"], "LEARNER": ["ridge"]}
    source = write_csv(table) if isinstance(table, dict) else table
    return run("regression", INPUT=source, **{**usual, **settings})


def grid_stands(rows, columns, side, values=None, transform=TRANSFORM, crs=UTM):
    """Square stands, row by row, with a field `volume`."""
    shapes = [
        box(row * side, column * side, (row + 1) * side, (column + 1) * side, transform)
        for row in range(rows)
        for column in range(columns)
    ]
    values = [None] * len(shapes) if values is None else np.ravel(values).tolist()
    return scratch_layer(zip(shapes, values), ["volume:double"], crs=crs)
