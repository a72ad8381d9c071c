"""Every workflow, run from the model designer's own button and from `qgis_process`."""

import subprocess

import numpy as np
import pytest
from desktop import flush, wait_until
from processing.gui.AlgorithmDialog import AlgorithmDialog
from processing.modeler.ModelerDialog import ModelerDialog
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import Qgis, QgsApplication, QgsProcessingModelAlgorithm, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QAction, QApplication, QTextEdit
from support import STRIPES_TRUTH, read
from tables import column
from workflows.chain import OPTIONAL
from workflows.small import ORCHARD, SPECIES, second_date_inputs, small_inputs
from workflows.studies import STUDIES

from canopymap.processing_provider.workflows import FOLDER

every_workflow = pytest.mark.parametrize("name", [study.__name__ for study in STUDIES])


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    cases = small_inputs(folder)
    return {**cases, "invasiondate": second_date_inputs(folder, cases["invasionlevel"][0])}


def check_result(name, result):
    if name in ("treespecies", "orchardcount"):
        trees = result if isinstance(result, QgsVectorLayer) else QgsVectorLayer(str(result))
        ORCHARD.assert_found(trees)
        if name == "treespecies":
            assert column(trees, "class") == SPECIES[ORCHARD.partners(trees)].tolist()
        else:
            assert np.allclose(column(trees, "red_mean"), 62, atol=15)
        return
    if name == "standvolume":
        stands = result if isinstance(result, QgsVectorLayer) else QgsVectorLayer(str(result))
        errors = np.subtract(column(stands, "predicted"), column(stands, "volume"))
        assert np.median(np.abs(errors)) < 20
        return
    values = read(result.source() if hasattr(result, "source") else result)
    if name == "speciesdetection":
        assert (values[:, 60:] == 1).mean() > 0.2
        assert not (values[:, :60] == 1).any()
    elif name == "changebetweendates":
        truth = 11 * STRIPES_TRUTH
        truth[40:50, 10:22] = 12
        assert np.mean(values == truth) > 0.99
    else:
        truth = np.minimum(STRIPES_TRUTH, 2) if name.startswith("invasion") else STRIPES_TRUTH
        assert np.mean(values == truth) > 0.9


@every_workflow
def test_it_runs_from_the_designer_with_temporary_outputs(name, cases):
    inputs, title = cases[name]
    designer, outcomes, logs = ModelerDialog.create(), [], []
    designer.loadModel(str(FOLDER / f"{name}.model3"))

    def fill_in_and_run():
        dialog = QApplication.activeModalWidget()
        try:
            assert isinstance(dialog, AlgorithmDialog), dialog.text()
            dialog.setParameters(inputs)
            dialog.algorithmFinished.connect(lambda succeeded, _: outcomes.append(succeeded))
            dialog.runButton().click()
            wait_until(lambda: dialog.runButton().isEnabled())
            logs.append(dialog.findChild(QTextEdit, "txtLog").toPlainText())
        finally:
            dialog.close()

    QTimer.singleShot(0, fill_in_and_run)
    designer.findChild(QAction, "mActionRun").trigger()
    designer.setDirty(False)
    designer.close()
    flush()
    # QGIS 3.34 tries to load the report of any model as a layer, and then sends no signal.
    if Qgis.versionInt() // 100 != 334:
        assert outcomes == [True], logs
    (layer,) = QgsProject.instance().mapLayersByName(title)
    check_result(name, layer)


@every_workflow
def test_a_step_keeps_its_settings_when_opened_and_accepted_in_the_designer(name):
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(FOLDER / f"{name}.model3"))
    for key, step in model.childAlgorithms().items():
        edited = ModelerParametersDialog(step.algorithm().create(), model, key).createAlgorithm()
        for parameter, sources in step.parameterSources().items():
            after = edited.parameterSources()[parameter]
            assert [s.toVariant() for s in after] == [s.toVariant() for s in sources], parameter


@every_workflow
def test_it_runs_in_qgis_process_with_one_output_named(name, cases, tmp_path):
    inputs, title = cases[name]
    model = QgsApplication.processingRegistry().algorithmById(f"canopymap:{name}")
    (output,) = (d for d in model.destinationParameterDefinitions() if d.description() == title)
    path = tmp_path / f"result.{output.defaultFileExtension()}"
    typed = {key: ",".join(v) if isinstance(v, list) else v for key, v in inputs.items()}
    if Qgis.version().startswith("3.22."):  # it takes no default for a required output
        needed = (d for d in model.destinationParameterDefinitions() if not d.flags() & OPTIONAL)
        typed.update({d.name(): "TEMPORARY_OUTPUT" for d in needed})
    words = [f"{key}={value}" for key, value in {**typed, output.name(): path}.items()]
    command = ["qgis_process", "run", model.id(), "--", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    check_result(name, path)
