"""Writes tools.md from the tools' own help, and the pictures of features: `./dev docs`."""

import sys
from pathlib import Path

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm

from canopymap.processing_provider.help_pages import describe

DOCS = Path(__file__).resolve().parent
SAMPLE = DOCS.parent / "resources/sample/landsat7.tif"
GROUPS = (
    *(
        "Prepare",
        "Masks",
        "Dates",
        "Features",
        "Textures",
        "Samples",
        "Classify",
        "Objects",
        "Cluster",
    ),
    *("Refine", "Assess", "Stands", "Workflows", "Set up"),
)
HEADER = ("| Parameter | Meaning | Default |", "|---|---|---|")
# Title, tool, its settings, and the band to show.
PICTURES = {
    "spectral": [
        ("Near infrared", "stack", {"LAYERS": [str(SAMPLE)]}, 4),
        ("NDVI", "indices", {"INDICES": "NDVI"}, 1),
        ("Principal component 1", "pca", {}, 1),
        ("Derivative at the red band", "transformspectra", {}, 3),
        ("Vegetation mask", "vegetationmask", {}, 1),
    ],
    "glcm": [
        (measure, "glcm", {"BANDS": "4", "MEASURES": measure}, 1)
        for measure in (
            *("contrast", "dissimilarity", "homogeneity", "ASM", "energy", "entropy", "mean"),
            *("variance", "correlation"),
        )
    ],
    "textures": [
        ("Window mean, 7", "windowstatistics", {"BANDS": "4"}, 3),
        ("Deviation, 7", "windowstatistics", {"BANDS": "4"}, 4),
        ("Opening, radius 4", "morphologicalprofile", {"BANDS": "4"}, 2),
        ("Closing, radius 4", "morphologicalprofile", {"BANDS": "4"}, 5),
        ("Fractal dimension, 7", "fractal", {"BANDS": "4"}, 1),
    ],
}


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|").replace("<", "&lt;")


def parameter_row(parameter):
    text, default = describe(parameter)
    name = f"`{parameter.name()}`" + " (output)" * parameter.isDestination()
    return f"| {name} | {cell(parameter.description())}. {cell(text)} | {cell(default)} |"


def is_model(tool):
    return isinstance(tool, QgsProcessingModelAlgorithm)


def tool_entry(tool, rows, shared):
    own = [row for row in rows if row not in shared]
    common = [row.split()[1] for row in rows if row in shared]
    lines = [f"**{tool.displayName()}.** " + "\n\n".join(tool.paragraphs())]
    lines += ["", *HEADER, *own] if own else []
    lines += [f"\nShared: {', '.join(common)}."] if common else []
    return lines + ([f"\nReturns {quoted(tool.figures)}."] if tool.figures else [])


def model_entry(model):
    inputs = [p.parameterName() for p in model.orderedParameters()]
    outputs = [d.name() for d in model.destinationParameterDefinitions()]
    return [
        f"**{model.displayName()}.** {model.shortDescription()}\n",
        *HEADER,
        *(parameter_row(model.parameterDefinition(name)) for name in inputs),
        f"\nOutputs: {quoted(outputs)}.",
    ]


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def tool_reference():
    provider = QgsApplication.processingRegistry().providerById("canopymap")
    tools = sorted(provider.algorithms(), key=lambda t: (GROUPS.index(t.group()), t.name()))
    groups = dict.fromkeys(tool.group() for tool in tools)
    rows = {
        t: [parameter_row(p) for p in t.parameterDefinitions()] for t in tools if not is_model(t)
    }
    everyone = [row for own in rows.values() for row in own]
    shared = [row for row in dict.fromkeys(everyone) if everyone.count(row) >= 6]
    lines = [
        "# Tool reference\n",
        "Generated from the tools' own help by `./dev docs`. Run a tool as `canopymap:ID`. The ids and",
        "parameter names do not change. [Workflows](workflows.md) explains the ready-made models.\n",
        "| Group | Tools |\n|---|---|",
    ]
    for group in groups:
        links = (f"[{t.name()}](#{t.name()})" for t in tools if t.group() == group)
        lines.append(f"| {group} | {', '.join(links)} |")
    lines += ["\n## Shared parameters\n", *HEADER, *shared]
    for group in groups:
        lines.append(f"\n## {group}")
        for tool in (tool for tool in tools if tool.group() == group):
            lines.append(f"\n### {tool.name()}\n")
            lines += model_entry(tool) if is_model(tool) else tool_entry(tool, rows[tool], shared)
    return "\n".join(lines) + "\n"


def draw_pictures():
    import numpy as np
    import processing
    from matplotlib.figure import Figure
    from osgeo import gdal

    for name, panels in PICTURES.items():
        rows = (len(panels) + 4) // 5
        figure = Figure(figsize=(10, 2.25 * rows), dpi=90, layout="constrained")
        for place, (title, tool, settings, band) in enumerate(panels, 1):
            given = {"INPUT": str(SAMPLE), "OUTPUT": "TEMPORARY_OUTPUT", **settings}
            dataset = gdal.Open(processing.run(f"canopymap:{tool}", given)["OUTPUT"])
            values = dataset.GetRasterBand(band).ReadAsArray(110, 140, 170, 170)
            low, high = np.nanpercentile(values, [2, 98])
            axes = figure.add_subplot(rows, 5, place)
            axes.imshow(values, "gray", vmin=low, vmax=high)
            axes.set_title(title, fontsize=10)
            axes.set_axis_off()
        figure.savefig(DOCS / f"images/features-{name}.jpg", pil_kwargs={"quality": 85})


if __name__ == "__main__":
    application = QgsApplication([], True)
    application.initQgis()
    from processing.core.Processing import Processing

    import canopymap

    Processing.initialize()
    plugin = canopymap.classFactory(None)
    plugin.initProcessing()
    (DOCS / "tools.md").write_text(tool_reference(), encoding="utf-8")
    if "pictures" in sys.argv:
        draw_pictures()
    plugin.unload()
    application.exitQgis()
