"""The order of the layers, the registry, and the run context."""

import ast
import threading
from graphlib import TopologicalSorter

import pytest
from support import ROOT
from tool_calls import algorithm

from canopymap.algorithms import registry
from canopymap.algorithms.context import Resources, RunContext
from canopymap.algorithms.raster import runner
from canopymap.algorithms.raster.window import Window

# As in docs/architecture.md. Each may import only those before it.
LAYERS = [
    *(
        "algorithms",
        "raster",
        "outputs",
        "staging",
        "features",
        "learning",
        "estimators",
        "samples",
    ),
    *("model", "assessment", "regression", "mapping", "training", "stands", "refining", "series"),
    *("products", "objects", "crowns", "change"),
    *("interactive", "reports", "jobs", "processing_provider", "ui"),
]
MODULES = {
    path.relative_to(ROOT).with_suffix("").parts: path
    for folder in ("algorithms", "processing_provider", "ui")
    for path in (ROOT / folder).rglob("*.py")
}


def imports(module):
    """The plugin's modules that it imports, also inside functions and only for type checking."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            for name in node.names:
                options = ((*base, name.name), base, (*base, name.name, "__init__"))
                yield next(option for option in options if option in MODULES)


def layer(module):
    return LAYERS.index(
        module[1] if module[0] == "algorithms" and module[1] in LAYERS else module[0]
    )


def test_each_layer_imports_only_lower_ones():
    upwards = [(a, b) for a in MODULES for b in imports(a) if layer(b) > layer(a)]
    assert upwards == []


def test_no_modules_import_each_other_in_a_circle():
    order = TopologicalSorter({module: set(imports(module)) for module in MODULES}).static_order()
    assert len(list(order)) == len(MODULES)


def test_the_architecture_page_lists_the_layers_in_order():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    positions = [page.index(f"| `{name}") for name in LAYERS[1:]]
    assert positions == sorted(positions)


def test_jobs_stay_short():
    jobs = [path for module, path in MODULES.items() if module[1] == "jobs"]
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in jobs) <= 2500


@pytest.mark.parametrize("method", registry.CLASSIFIERS.values(), ids=lambda method: method.id)
def test_a_declared_classifier_is_offered_everywhere(method):
    tool = algorithm(method.id)
    for setting in method.settings:
        assert tool.parameterDefinition(setting.name).description() == setting.label
    assert method.label in algorithm("compare").parameterDefinition("LEARNERS").options()
    assert method.label in algorithm("hierarchical").parameterDefinition("LEARNER").options()
    # The tool's defaults are the class's own, which `compare` and the panel use.
    typed = {own.argument: own.default for own in method.settings if own.default is not None}
    assert method.create(**typed) == method.create()


def test_runs_in_progress_share_the_memory_and_the_threads():
    resources, image = Resources(4, 256 << 20), Window(0, 0, 4000, 4000)
    first, second = RunContext(resources=resources), RunContext(resources=resources)

    def work_ahead():
        """How many items were started before the first result was taken."""
        started, lock = [], threading.Semaphore(0)

        def work(item):
            started.append(item)
            lock.release()

        results = runner.run(work, range(50), first)
        next(results)
        while lock.acquire(timeout=0.2):
            pass
        return len(started)

    with first.running():
        alone = runner.tiles(image, 400)[0].pixels, work_ahead()
        with second.running():
            assert first.memory_bytes == second.memory_bytes == 128 << 20
            shared = runner.tiles(image, 400)[0].pixels, work_ahead()
        assert first.memory_bytes == 256 << 20
    assert (alone[0], alone[1], shared[1]) == (2 * shared[0], 6, 4)
