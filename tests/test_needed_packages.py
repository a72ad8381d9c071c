"""Each tool asks for just the packages that it uses, and says why one cannot be used."""

import ast
import builtins
import importlib
import sys
from functools import cache
from importlib.util import resolve_name

import pytest
from desktop import wait_until
from qgis.core import QgsProcessingException
from support import ROOT, Log, temporary
from tool_calls import CALLS, Kit, call

from canopymap.algorithms import kernels, optional_packages, registry
from canopymap.algorithms.estimators.neighbour_search import NeighbourSearch
from canopymap.algorithms.features import encoder
from canopymap.algorithms.optional_packages import PACKAGES
from canopymap.processing_provider import needs
from canopymap.ui.background import Lane
from canopymap.ui.setup_dialog import SetupDialog

KIT = Kit()
MODULES = {name: [each.module for each in PACKAGES[name].requirements] for name in PACKAGES}
ALWAYS_THERE = {"numba", "llvmlite", "numpy", "osgeo", "qgis", "processing", "canopymap"}
ALWAYS_THERE |= sys.stdlib_module_names


@cache
def loaded_with(module):
    """What importing a module imports, which a process does only the first time."""
    path = ROOT.joinpath(*module.split(".")[1:]).with_suffix(".py")
    if not (module.startswith("canopymap.") and path.is_file()):
        return {module.partition(".")[0]}
    names = []
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names += [base, *(f"{base}.{each.name}" for each in node.names)]
    return set().union(*map(loaded_with, names))


@pytest.fixture
def compare_needs(monkeypatch):
    """Gives a function that runs a tool, and compares what it declared with what it imported."""
    imported, declared = set(), set()
    real_import, real_require = builtins.__import__, needs.require

    def watched_import(name, globals=None, locals=None, fromlist=(), level=0):
        if (globals or {}).get("__name__", "").startswith("canopymap."):
            base = resolve_name("." * level + name, globals["__package__"])
            imported.update([base, *(f"{base}.{each}" for each in fromlist or ())])
        return real_import(name, globals, locals, fromlist, level)

    def watched_library(name):
        module = optional_packages.library(name)
        imported.add(module.__name__)
        return module

    def watched_require(wanted, needed_by):
        declared.update(need.package for need in wanted)
        real_require(wanted, needed_by)

    def watched_search(*arguments, search=NeighbourSearch.nearest):
        imported.add("scipy")  # it is imported only if neighbours tie, which depends on the image
        return search(*arguments)

    def compare(tool, **settings):
        imported.clear()
        declared.clear()
        encoder._loaded.cache_clear()
        result = call(tool, KIT, **settings)
        used = set().union(*map(loaded_with, imported)) - ALWAYS_THERE
        undeclared = used.difference(*map(MODULES.get, declared))
        unused = {name for name in declared if MODULES[name][0] not in used}
        assert (undeclared, unused) == (set(), set()), (tool, settings)
        return result

    monkeypatch.setattr(builtins, "__import__", watched_import)
    monkeypatch.setattr(NeighbourSearch, "nearest", watched_search)
    monkeypatch.setattr(needs, "require", watched_require)
    for module in ("estimators.xg_boost", "estimators.cat_boost", "features.encoder"):
        monkeypatch.setattr(f"canopymap.algorithms.{module}.library", watched_library)
    return compare


def test_every_tool_declares_what_it_imports(compare_needs):
    for tool in CALLS:
        compare_needs(tool)


def test_choices_and_saved_models_declare_what_they_import(compare_needs):
    model = {"MODEL": temporary("m.canopymodel")}
    for method in registry.DETECTORS:
        compare_needs("detectspecies", METHOD=method, **model)
        compare_needs("applymodel", **model)
    for learner in registry.REGRESSORS.keys() - {"stack"}:
        grid = {"GRID": f"{learner}: trees = 3"} if "Boost" in learner else {}
        compare_needs("regression", LEARNER=[learner], **grid, **model)
        compare_needs("applyregression", **model)
    compare_needs("regression", SELECTION="Lasso", ALPHA=0.1)
    for tool in ("compare", "hierarchical", "classifyobjects"):
        compare_needs(tool, LEARNER="maximum likelihood", LEARNERS=["maximum likelihood"])
    compare_needs("shadowmask", THRESHOLD=0.9)


def test_no_kernel_needs_scipy():
    """numba takes its matrix products and linear algebra from SciPy."""
    for path in (ROOT / "algorithms").rglob("*.py"):
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if "kernel" in map(ast.unparse, getattr(node, "decorator_list", ())):
                words = {getattr(each, "attr", type(each).__name__) for each in ast.walk(node)}
                assert not words & {"MatMult", "dot", "vdot", "linalg", "cov", "convolve"}, (
                    node.name
                )


def test_numba_still_compiles_functions_that_have_no_module():
    """numba 0.56 generates such functions itself, and so may other plugins."""
    assert kernels._numba().njit(eval("lambda: 7", {}))() == 7


def test_versions_are_those_that_the_modules_give():
    for each in PACKAGES["scikit-learn"].requirements + PACKAGES["XGBoost"].requirements:
        assert each.version == __import__(each.module).__version__


def refusal(tool, **settings):
    log = Log()
    with pytest.raises(QgsProcessingException) as caught:
        call(tool, KIT, log, **settings)
    assert "Traceback" not in str(caught.value)
    assert not log.progress(), "no work was started"
    return str(caught.value)


def test_a_missing_package_stops_only_what_needs_it(monkeypatch):
    model = call("knn", KIT, MODEL=temporary("m.canopymodel"))["MODEL"]
    for module in ("sklearn", "scipy"):
        monkeypatch.setitem(sys.modules, module, None)
    message = refusal("compare", LEARNERS=["SVM", "random forest", "maximum likelihood"])
    assert "needs scikit-learn, SciPy, which are not installed" in message
    assert "other methods than these, which need it: 'SVM', 'maximum likelihood'." in message
    assert "'Apply model' needs SciPy" in refusal("applymodel", MODEL=model)
    assert call("compare", KIT)["OUTPUT"].featureCount() == 1


@pytest.fixture
def replace_package(tmp_path, monkeypatch):
    def replace(module, metadata_path, version, code=""):
        """Puts another copy of a package first on the path."""
        metadata = tmp_path / metadata_path
        site = metadata.parents[1]
        for folder in (metadata.parent, site / module):
            folder.mkdir(parents=True)
        metadata.write_text(f"Version: {version}\n")
        (site / module / "__init__.py").write_text(code)
        monkeypatch.delitem(sys.modules, module, raising=False)
        monkeypatch.syspath_prepend(site)

    monkeypatch.setattr(optional_packages, "_failures", {})
    return replace


@pytest.mark.parametrize(
    "metadata", ["numba-0.50.1.dist-info/METADATA", "numba-0.50.1-py3.9.egg/EGG-INFO/PKG-INFO"]
)
def test_an_old_macos_bundle_is_told_which_qgis_to_get(metadata, replace_package, monkeypatch):
    replace_package("numba", metadata, "0.50.1")
    assert "needs numba 0.56 or later, but finds version 0.50.1" in refusal("classify")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        dialog = SetupDialog()
    assert "Install QGIS 3.44 or later" in dialog.status.text()
    assert not dialog.install_button.isEnabled()


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("ValueError('numpy.dtype size changed')", "another version of numpy"),
        ("OSError('mapping process and mapped file have different Team IDs')", "signature"),
    ],
)
def test_a_package_that_fails_on_import_gives_its_cause(error, cause, replace_package):
    replace_package("sklearn", "scikit_learn-1.10.0.dist-info/METADATA", "1.10.0", f"raise {error}")
    with pytest.raises((ValueError, OSError)) as caught:
        import sklearn  # noqa: F401
    assert cause in optional_packages.import_failure(caught.value)
    optional_packages._failures.clear()
    assert cause in refusal("svm")
    assert cause in SetupDialog().status.text()
    assert optional_packages.import_failure(ValueError("a fault of our own")) == ""


def test_the_preview_names_a_missing_package(monkeypatch):
    def work(_context):
        yield importlib.import_module("sklearn")

    monkeypatch.setitem(sys.modules, "sklearn", None)
    lane, messages = Lane(), []
    lane.failed.connect(messages.append)
    lane.add(work)
    wait_until(lambda: not lane.busy)
    lane.close()
    assert "tick scikit-learn and press Install" in messages[0]
