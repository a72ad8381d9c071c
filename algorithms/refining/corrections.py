"""Paints an analyst's corrections over the classes of a map."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..legend import Legend, MapClass
from ..options import whole_number
from ..raster import runner
from ..raster.classmap import ClassMap
from ..raster.grid import Grid
from ..raster.window import Window
from ..samples.labels import NOT_FOUND, label_key, read_labels
from ..samples.pixels import Exclusions, labelled_runs
from ..samples.sites import SiteLayer
from ..samples.spelling import intended_name


class Corrections:
    """The shapes of a layer on a grid. `legend` is the map's, followed by any class that it lacks.

    Where shapes overlap, the later one wins. Pixels that are nodata stay nodata.
    """

    def __init__(self, layer: SiteLayer, legend: Legend, grid: Grid, context: RunContext) -> None:
        labels = read_labels(layer, context)
        self.legend, self._width, self._unclassified = legend, grid.width, len(legend)
        indices = [self._index(own, labels.coded, legend) for own in labels.legend.classes]
        self._classes = np.array(indices, np.int16)[labels.indices]
        self.left_out = Exclusions(layer, labels, context)
        self._runs = labelled_runs(layer, labels, grid, self.left_out, context).runs
        self.on_grid = bool(self._runs.owner.size)

    def on_values(self, class_map: ClassMap, context: RunContext) -> np.ndarray:
        """The indices of the shapes that cover a pixel that is not nodata."""

        def owners(tile: Window) -> np.ndarray:
            owner, pixels = self._runs.in_window(tile, self._width).pixels()
            return (
                np.unique(owner[class_map.read(tile).ravel()[pixels] >= 0]) if owner.size else owner
            )

        return np.unique(np.concatenate(list(runner.run(owners, class_map.tiles(), context))))

    def apply(self, classes: np.ndarray, window: Window) -> np.ndarray:
        """From indices into the map's legend to indices into `legend`, for one window of the grid."""
        corrected = classes.astype(np.int16)
        corrected[classes == self._unclassified] = len(self.legend)
        runs = self._runs.in_window(window, self._width)
        if runs.owner.size:
            owners, pixels = runs.pixels()
            latest = np.full(window.pixels, -1)
            np.maximum.at(latest, pixels, owners)
            latest = latest.reshape(window.shape)
            np.copyto(corrected, self._classes[latest], where=(latest >= 0) & (classes >= 0))
        return corrected

    def _index(self, wanted: MapClass, coded: bool, mapped: Legend) -> int:
        """The index of a correction's class, which is added to `legend` if the map lacks it."""
        keys, values = [*map(label_key, mapped.names)], [entry.value for entry in mapped.classes]
        code = wanted.value if coded else whole_number(wanted.name)
        is_detection = len(mapped) == 2 and mapped.names[0] == NOT_FOUND
        if is_detection and isinstance(keys[1], int):  # the target is named after its class code
            return int(code == keys[1])
        if label_key(wanted.name) in keys:
            return keys.index(label_key(wanted.name))
        if code in values:
            return values.index(code)
        if meant := intended_name(wanted.name, mapped.names):
            raise CanopyError(
                f"A correction has the class '{wanted.name}', which is nearly the map's '{meant}'. "
                "Correct the spelling, or give a new class a name that differs more."
            )
        if is_detection:
            return 0
        if code is None and not mapped.has_names:
            raise CanopyError(
                f"A correction has the class '{wanted.name}', but the map's classes have only "
                "numbers. Use those numbers, or name the map's classes with 'Recode classes'."
            )
        known = self.legend.classes
        value = max(entry.value for entry in known) + 1 if code is None else code
        default = self.legend.with_class(wanted.name).classes[-1].colour
        colour = default if wanted.colour in {entry.colour for entry in known} else wanted.colour
        self.legend = replace(self.legend, classes=(*known, MapClass(value, wanted.name, colour)))
        return len(known)
