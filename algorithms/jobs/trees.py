"""Find, outline and count single trees."""

from __future__ import annotations

from ..context import RunContext
from ..crowns.counting import CLASSES, TreeCount
from ..crowns.methods import Search
from ..errors import CanopyError, counted
from ..model.file import save_model
from ..raster.scene import Scene
from ..raster.writer import Layout, raster_writer
from ..reports.html import save_page
from ..reports.trees import trees_report
from ..samples.labels import label_text
from ..samples.region import Region
from ..samples.sites import SiteLayer


class TreeJob:
    """Iterate over `count` for the trees, and then call `finish`. The caller stages the paths."""

    def __init__(
        self,
        scene: Scene,
        search: Search,
        region: Region,
        zones: SiteLayer | None,
        context: RunContext,
    ) -> None:
        self._scene, self._search, self._context = scene, search, context
        sites = zones.sites if zones else ()
        self._zone_names = [label_text(site.name) or f"Feature {site.id}" for site in sites]
        crop = region.on(search.finder.grid, context)
        self.count = TreeCount(search.finder, crop, [site.wkb for site in sites], context)
        context.info(search.method)

    def write_map(self, path: str) -> int:
        """Write a class map of the crowns and their tops, and return the number of trees."""
        crop, layout = self.count.crop, Layout.named(["class"], CLASSES)
        with raster_writer(
            path, crop.output_grid, layout, self.count.tiles[0], self._context
        ) as write:
            for found in self.count:
                write(crop.in_output(found.tile), CLASSES.to_values(found.classes[None]))
        self.finish(None, None, {})
        return self.count.total

    def finish(
        self, model_path: str | None, report_path: str | None, settings: dict[str, str]
    ) -> None:
        context, count = self._context, self.count
        if not count.zones[1, -1]:
            raise CanopyError(
                f"No pixel of '{self._scene.image.name}' has a value: all are nodata or masked."
            )
        if self._zone_names and not count.zones[1, :-1].any():
            context.warn("No zone lies on the image. Check the layers' CRS.")
        context.info(f"Found {counted(count.total, 'tree')}.")
        if model_path and self._search.model:
            save_model(self._search.model, model_path)
        elif model_path:
            context.warn("No model was saved, since there were no trees to learn from.")
        if report_path:
            page = trees_report(
                self._scene, self._search, count, self._zone_names, context.warnings, settings
            )
            save_page(page, report_path)
