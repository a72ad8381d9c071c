"""Totals and means by compartment, from a map and field plots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..model.training_record import METADATA_KEY, TrainingRecord
from ..raster.bands import pick_bands
from ..raster.scene import Scene
from ..regression.table import AttributeTable
from ..samples.labels import label_text
from . import partial_cells
from .compartments import Compartments
from .estimation import ENOUGH_PLOTS, Estimate, Sample, estimate_means
from .field_plots import FieldPlots, PairedPlots, pair_plots
from .partial_cells import PartialCells

OWN_PLOTS, FEW_PLOTS, NO_PLOTS, NO_DATA = "own plots", "few plots", "no plots", "no data"
# A map whose errors are under this proportion of the plots' deviation has probably seen the plots.
_TOO_CLOSE = 0.2
# A fine mask divides the map's pixels, up to about so many parts in all.
_MAX_PARTS = 100_000_000


@dataclass(frozen=True)
class InventoryTotals:
    """`columns` is the table of compartments, and `whole` the mean per hectare of all together.

    `held_out_rmse` is the error that the residuals were enlarged to, if the plots trained the map.
    """

    field: str
    map_name: str
    columns: dict[str, np.ndarray]
    whole: Estimate
    plots: PairedPlots
    held_out_rmse: float | None

    @property
    def hectares(self) -> float:
        return float(self.columns["hectares"].sum())

    @property
    def total(self) -> float:
        return float(self.whole.mean) * self.hectares

    @property
    def margin(self) -> float:
        return float(self.whole.margin) * self.hectares

    @property
    def map_total(self) -> float:
        return float(np.nansum(self.columns["map_mean"] * self.columns["hectares"]))


def compartment_labels(table: AttributeTable, field: str, ids: Sequence[int]) -> list[str]:
    """The values of `field`, or of the first field that tells the rows apart, or else the ids."""
    if field:
        return [label_text(value) or "(no name)" for value in table.column(field)]
    columns = [column for name, column in table.columns.items() if name.lower() != "fid"]
    for kind in (str, int):
        for column in columns:
            labels = [label_text(value) for value in column if isinstance(value, kind)]
            if len(set(filter(None, labels))) == len(ids):
                return labels
    return [str(number) for number in ids]


def estimate_totals(
    scene: Scene,
    plots: FieldPlots,
    zones: tuple[Sequence[bytes], Sequence[str]] | None = None,
    band: str = "",
    held_out_rmse: float | None = None,
    context: RunContext | None = None,
) -> InventoryTotals:
    """Correct the map of `scene` with the plots. `zones` are the compartments' shapes and names.

    `held_out_rmse` says that these plots trained the map, and gives its cross-validated error.
    By default that is read from the map, and 0 says that the plots are independent.
    """
    context = context or RunContext()
    band = _map_band(scene, band)
    scene = scene.as_fine_as_mask(max(int((_MAX_PARTS / scene.grid.window.pixels) ** 0.5), 1))
    paired = pair_plots(plots, scene, band, context.part(0, 0.2))
    compartments = Compartments.whole(scene.grid)
    if zones:
        compartments = Compartments.of(*zones, scene.grid, context.part(0.2, 0.4))
    hectares, map_means, cover = compartments.measure(scene, band, context.part(0.4, 1))
    cells = PartialCells.from_text(_metadata(scene, partial_cells.METADATA_KEY))
    if cells and cells.area < 1 and scene.unmasked() is scene:
        # The proportions describe the whole map as it was written, and no part of it.
        if not zones and round(cover[0] * scene.grid.window.pixels) == cells.cells:
            hectares, map_means = hectares * cells.area, map_means * cells.total / cells.area
        elif cells.area < 0.99:
            context.warn(
                f"{1 - cells.area:.0%} of the area of the map's cells lies off its image or its "
                "mask. Unless the compartments leave that ground out, give the forest's mask here."
            )
    has_data = hectares > 0
    if not has_data.any():
        raise CanopyError(f"No compartment lies on data of '{scene.image.name}'. Check their CRS.")
    numbers = np.append(np.where(has_data, np.cumsum(has_data) - 1, -1), -1)
    compartment = numbers[compartments.at(*paired.centres)]
    if not zones:
        compartment[:] = 0
    residual, held_out_rmse = _residuals(paired, scene, held_out_rmse, context)
    sample = Sample(paired.mapped, residual, compartment, paired.cluster)
    estimates = estimate_means(sample, map_means[has_data], hectares[has_data])

    def by_row(values: np.ndarray, blank: object = np.nan) -> np.ndarray:
        return np.append(values, np.array([blank], values.dtype))[numbers[:-1]]

    counts = np.bincount(compartment[compartment >= 0], minlength=has_data.sum())
    method = np.select([estimates.is_direct, counts > 0], [OWN_PLOTS, FEW_PLOTS], NO_PLOTS)
    mean, margin = by_row(estimates.compartments.mean), by_row(estimates.compartments.margin)
    lowest = 0 if paired.observed.min() >= 0 else -np.inf
    mean, low, high = np.maximum([mean, mean - margin, np.maximum(mean, lowest) + margin], lowest)
    columns = {
        "compartment": np.array(compartments.names, object),
        "hectares": hectares,
        "plots": by_row(counts, 0),
        "mean": mean,
        "mean_low": low,
        "mean_high": high,
        "total": mean * hectares,
        "total_low": low * hectares,
        "total_high": high * hectares,
        "mean_se": by_row(np.sqrt(estimates.compartments.variance)),
        "method": by_row(method.astype(object), NO_DATA),
        "map_mean": map_means,
        "data_share": cover.round(3),
    }
    if zones:
        _describe_compartments(columns, int(np.sum(compartment < 0)), context)
    name = scene.image.name
    return InventoryTotals(plots.field, name, columns, estimates.whole, paired, held_out_rmse)


def _metadata(scene: Scene, key: str) -> str:
    with scene.image.dataset() as dataset:
        return dataset.GetMetadataItem(key) or ""


def _map_band(scene: Scene, band: str) -> str:
    name = scene.image.name
    if scene.image.legend:
        raise CanopyError(
            f"'{name}' is a class map. Give a map of a quantity per hectare, such as the one that "
            "'Apply model' makes with a regression."
        )
    if not band and len(scene.bands) > 1:
        raise CanopyError(
            f"'{name}' has {len(scene.bands)} bands. Give a map of a quantity per hectare, or "
            "choose its band as 'Band', under Advanced."
        )
    if not scene.grid.crs:
        raise CanopyError(
            f"'{name}' has no CRS, so its hectares are unknown. Set the CRS in the layer's "
            "properties, under Source, or with 'Assign projection'."
        )
    return pick_bands(band or "1", scene.numbered, "Band")[0]


def _residuals(
    plots: PairedPlots, scene: Scene, held_out_rmse: float | None, context: RunContext
) -> tuple[np.ndarray, float | None]:
    """The plots' residuals, enlarged about their mean to the held-out error if they trained the map."""
    residual = plots.observed - plots.mapped
    spread = float(residual.std(ddof=1))
    if held_out_rmse is None:
        record = TrainingRecord.from_text(_metadata(scene, METADATA_KEY))
        if record and record.matches(plots.observed):
            held_out_rmse = record.rmse
        elif not record and spread < _TOO_CLOSE * plots.observed.std():
            context.warn(
                "The map fits the plots almost exactly. If they were used to make it, the intervals "
                "are far too narrow: give its 'Cross-validated RMSE', or use other plots."
            )
    elif held_out_rmse < 0:
        raise CanopyError("The cross-validated RMSE cannot be negative.")
    if not held_out_rmse or held_out_rmse <= spread:
        return residual, None
    if spread < 1e-3 * held_out_rmse:
        raise CanopyError(
            "The map passes exactly through the plots that it was made from, so they say nothing "
            "about its errors. Use other plots, or make the map with a regression."
        )
    context.info(
        f"These plots trained the map. The deviation of its errors at the plots, {spread:.4g}, was "
        f"raised to its cross-validated RMSE, {held_out_rmse:.4g}."
    )
    return residual.mean() + (residual - residual.mean()) * held_out_rmse / spread, held_out_rmse


def _describe_compartments(
    columns: dict[str, np.ndarray], outside: int, context: RunContext
) -> None:
    method, is_empty = columns["method"], columns["method"] == NO_DATA
    for rows, what in (
        (is_empty, "no geometry or no data on the map, and got no estimate"),
        (
            ~is_empty & (columns["data_share"] < 0.99),
            "data under only part of the area. The hectares and totals cover that part",
        ),
        (
            (method == FEW_PLOTS) | (method == NO_PLOTS),
            f"fewer than {ENOUGH_PLOTS} plots or clusters, so the other plots were used too",
        ),
    ):
        if rows.any():
            names = comma_list(columns["compartment"][rows], 8)
            context.warn(f"{counted(int(rows.sum()), 'compartment')} had {what}: {names}.")
    if outside:
        context.warn(
            f"{counted(outside, 'plot')} lay outside every compartment, and could help to correct "
            "only the compartments with few plots."
        )
