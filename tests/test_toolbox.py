"""What holds for every tool, and for the source as a whole."""

import ast
import re

import numpy as np
import processing
import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
)
from support import (
    ROOT,
    STRIPES_TRUTH,
    Log,
    read,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)

REGISTRY = QgsApplication.processingRegistry()
SOURCES = [
    path
    for part in ("algorithms", "processing_provider", "ui")
    for path in (ROOT / part).rglob("*.py")
]


@pytest.mark.parametrize(
    "name", [tool.name() for tool in REGISTRY.providerById("canopymap").algorithms()]
)
def test_help_and_choices(name):
    tool = REGISTRY.algorithmById(f"canopymap:{name}")
    assert len(tool.shortHelpString()) > 60
    assert len(tool.tags()) > 2
    for parameter in tool.parameterDefinitions():
        assert parameter.help(), parameter.name()
        assert parameter.type() != "enum" or parameter.usesStaticStrings()


def test_tools_chain_in_a_saved_model(tmp_path):
    source = QgsProcessingModelChildParameterSource
    sites = processing.run(
        "native:savefeatures",
        {"INPUT": scratch_layer(stripe_sites()), "OUTPUT": str(tmp_path / "s.gpkg")},
    )
    components = ("pca", "OUTPUT")
    steps = {
        "pca": {"INPUT": write_raster(stripes())},
        "randomforest": {
            "INPUT": components,
            "TRAINING": sites["OUTPUT"],
            "FIELD": "class",
            "FEATURES": ["bands"],
            "TREES": 25,
        },
        "applymodel": {"INPUT": components, "MODEL": ("randomforest", "MODEL")},
    }
    model = QgsProcessingModelAlgorithm("chain")
    for name, parameters in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"canopymap:{name}")
        child.setChildId(name)
        for key, value in parameters.items():
            wired = (
                source.fromChildOutput(*value)
                if isinstance(value, tuple)
                else source.fromStaticValue(value)
            )
            child.addParameterSources(key, [wired])
        if name == "applymodel":
            output = QgsProcessingModelOutput("map")
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"map": output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    assert model.toFile(str(tmp_path / "chain.model3"))
    loaded = QgsProcessingModelAlgorithm()
    assert loaded.fromFile(str(tmp_path / "chain.model3"))
    (destination,) = loaded.destinationParameterDefinitions()
    processing.run(loaded, {destination.name(): str(tmp_path / "map.tif")}, feedback=Log())
    assert np.mean(read(tmp_path / "map.tif") == STRIPES_TRUTH) > 0.99


def test_imports_run_one_way_and_the_syntax_suits_python_39():
    barred = {
        "algorithms": {"qgis", "processing_provider", "ui"},
        "processing_provider": {"ui"},
        "ui": set(),
    }
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 9))):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                top = (getattr(node, "module", None) or node.names[0].name).split(".")[0]
                assert top not in barred[path.relative_to(ROOT).parts[0]] | {"PyQt5", "PyQt6"}, path


def test_the_resource_file_lists_the_icons():
    listed = set(re.findall("<file>(.*)</file>", (ROOT / "resources.qrc").read_text()))
    assert listed == {
        path.relative_to(ROOT).as_posix() for path in (ROOT / "resources/icons").iterdir()
    }


def test_a_step_that_is_handed_no_input_says_so():
    tool = QgsApplication.processingRegistry().createAlgorithmById("canopymap:cleanmap")
    log = Log()
    assert not tool.run({"OUTPUT": "TEMPORARY_OUTPUT"}, QgsProcessingContext(), log)[1]
    assert "'Class map' is missing" in log.text
