"""The tool that estimates totals from a map and field plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import parameters as p
from .. import sinks
from ..tables import LayerRows, TableTool, measured_field, plot_radius, typed_columns

if TYPE_CHECKING:
    from ..call import ToolCall


class InventoryTotalsTool(TableTool):
    """Estimates the total and the mean of volume or biomass by compartment, with 95 % intervals.

    The map's mean is corrected by its errors at the field plots (the model-assisted estimator), so
    the map may be biased. The plots must be a random or systematic sample, and their values must
    have the map's unit per hectare.

    A compartment with at least 6 plots is corrected by its own plots. One with fewer borrows from
    all plots, and its interval includes how much the map's bias differs between compartments.

    Plots that trained a map from 'Apply model' are recognised, and their errors are enlarged to
    the cross-validated error. For a map from another program, give that error yourself.
    """

    key = "inventorytotals"
    title = "Inventory totals"
    keywords = (
        "volume, biomass, carbon, growing stock, compartments, plots, model-assisted, "
        "confidence interval, small area estimation"
    )
    tables = ("PLOTS", "ZONES")
    figures = {"TOTAL": "Total", "MARGIN": "Half of the total's 95 % interval"}  # noqa: RUF012
    package_names = ("SciPy",)

    def parameters(self) -> list[p.Parameter]:
        zones_help = "Use polygons in any CRS. Without them, you get one total for the whole map."
        name_help = (
            "Polygons with the same value form one compartment. By default each polygon is one, "
            "named by the first field that tells them apart."
        )
        rmse_help = (
            "Give it if these plots trained a map from another program. It is read from a map that "
            "'Apply model' made. Type 0 if the plots were not used to make the map."
        )
        group_help = (
            "Plots with the same value form one cluster. By default, clusters are found from the "
            "distances between the plots."
        )
        return [
            p.raster("INPUT", "Map", "Use a map of a quantity per hectare, such as m³/ha."),
            p.vector("PLOTS", "Field plots", "Use points or polygons, in any CRS."),
            measured_field("FIELD", "Value per hectare", "It was measured in the field.", "PLOTS"),
            plot_radius(),
            p.vector("ZONES", "Compartments", zones_help, True, p.POLYGONS),
            p.field("ZONE_FIELD", "Compartment name field", name_help, "ZONES", optional=True),
            p.mask(),
            *p.advanced(
                p.number("HELD_OUT_RMSE", "Cross-validated RMSE", rmse_help),
                p.field("GROUP", "Cluster field", group_help, "PLOTS", optional=True),
                p.band("BAND", "Band", "Choose it if the map has several bands."),
                p.decimal_mark(),
            ),
            p.fill(),
            sinks.table_output("OUTPUT", "Totals", "It has a row for each compartment."),
            p.report_output("It shows the totals, their intervals and the map's errors."),
        ]

    def run_on(
        self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall
    ) -> dict[str, Any]:
        from ...algorithms.raster.scene import Scene
        from ...algorithms.raster.source import Raster
        from ...algorithms.reports.html import save_page
        from ...algorithms.reports.inventory import inventory_report
        from ...algorithms.stands.field_plots import FieldPlots
        from ...algorithms.stands.totals import compartment_labels, estimate_totals

        # As in a height model, a palette is only a style.
        scene = Scene(Raster(call.rasters("INPUT")[0], "heights"), mask=call.raster("MASK"))
        mark, radius = call.choice("DECIMAL_MARK"), call.optional_number("PLOT_RADIUS")
        table, shapes = rows["PLOTS"].table(mark), rows["PLOTS"].shapes(call.crs)
        plots = FieldPlots(table, shapes, call.text("FIELD"), radius, call.text("GROUP"))
        zones = None
        if layer := rows.get("ZONES"):
            ids = [feature.id() for feature in layer.features]
            labels = compartment_labels(layer.table(mark), call.text("ZONE_FIELD"), ids)
            zones = layer.shapes(call.crs), labels
        rmse, run_context = call.optional_number("HELD_OUT_RMSE"), call.run_context
        result = estimate_totals(scene, plots, zones, call.band("BAND"), rmse, run_context)
        run_context.info(
            f"The total is {result.total:,.1f} ± {result.margin:,.1f} on {result.hectares:,.2f} ha "
            "(95 % confidence interval)."
        )
        values = zip(*(column.tolist() for column in result.columns.values()))
        # Seven digits fit in a cell of the attribute table.
        rounded = (
            [float(f"{v:.7g}") if isinstance(v, float) else v for v in row] for row in values
        )
        out.write_table("OUTPUT", typed_columns(result.columns), rounded)
        if report := out.path("REPORT"):
            save_page(inventory_report(result, run_context.warnings, call.settings), report)
        return {"TOTAL": result.total, "MARGIN": result.margin}
