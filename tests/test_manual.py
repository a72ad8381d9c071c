"""The manual's examples run, and its links and names are real."""

import json
import re
import runpy
import shutil
import subprocess
import zipfile
from functools import cache

import pytest
from desktop import Analyst, wait_until
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtWidgets import QAbstractButton, QComboBox, QLabel, QTabBar
from support import (
    IMAGE,
    POLYGONS,
    ROOT,
    SAMPLE,
    band_names,
    box,
    classes_of,
    run,
    scratch_layer,
    temporary,
)

from canopymap.algorithms import registry
from canopymap.algorithms.raster.source import Raster
from canopymap.ui.sample import SAMPLES

DOCS = ROOT / "docs"
PAGES = {page.relative_to(DOCS).as_posix(): page for page in sorted(DOCS.rglob("*.md"))}
PAGES["README.md"] = ROOT / "README.md"
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}
WRITTEN = [name for name in PAGES if name != "tools.md"]
GUIDES = [name for name in PAGES if name.startswith("guides/")]
QGIS_LABELS = {"Processing ▸ Toolbox", "Processing ▸ Results Viewer", "Parameters", "Run"}
# What a guide says that you should see, the output that holds it, its unit, and the allowed difference.
FIGURES = {
    "guides/drone-map.md": (r"accuracy of about (\d+) %", "OVERALL_ACCURACY", 0.01, 2),
    "guides/find-species.md": (r"recall of about (\d+) %", "RECALL", 0.01, 4),
    "guides/count-trees.md": (r"about (\d+) trees", "COUNT", 1, 30),
    "guides/measure-change.md": (r"About (\d+) % of the area", "CHANGED_PROPORTION", 0.01, 1),
    "guides/state-accuracy.md": (r"accuracy is about (\d+) %", "OVERALL_ACCURACY", 0.01, 4),
    "guides/estimate-volume.md": (r"total is about ([\d,]+) m³", "TOTAL", 1, 300),
}
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")


def blocks(language):
    """The code of each block, as a case named for its page."""
    found = ((name, *block) for name in WRITTEN for block in BLOCK.findall(TEXTS[name]))
    return [pytest.param(code, id=name) for name, kind, code in found if kind == language]


def commands_of(name):
    found = (code for kind, code in BLOCK.findall(TEXTS[name]) if kind == "sh")
    return "".join(code for code in found if "./dev" not in code)


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_in(*patterns):
    paths = (path for pattern in patterns for path in ROOT.glob(pattern))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def prose_of(name):
    return " ".join(BLOCK.sub("", TEXTS[name]).split())


def all_tools():
    return QgsApplication.processingRegistry().providerById("canopymap").algorithms()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy of the sample folder, where the manual says to run its examples."""
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def run_page(tmp_path_factory):
    """Runs a page's commands once, and returns what they print. The pages share one folder."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)

    @cache
    def run_commands(name):
        for earlier in re.findall(r"\(([\w-]+\.md)#as-a-command\)", TEXTS[name]):
            run_commands(f"guides/{earlier}")
        code = commands_of(name)
        done = subprocess.run(["bash", "-ec", code], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert all((folder / path).exists() for path in re.findall(r"=([\w/-]+\.[a-z]+)", code))
        return done.stdout

    return run_commands


@pytest.fixture(scope="module")
def desktop_labels():
    """The menu's entries, the texts of the real panel, and the tools' places in the toolbox."""
    analyst = Analyst()
    children = analyst.panel.findChildren
    labels = {f"Raster ▸ CanopyMap ▸ {entry.text()}" for entry in analyst.menu.entries.actions()}
    labels |= {widget.text() for widget in children((QAbstractButton, QLabel))}
    labels |= {bar.tabText(n) for bar in children(QTabBar) for n in range(bar.count())}
    labels |= {combo.itemText(n) for combo in children(QComboBox) for n in range(combo.count())}
    analyst.leave()
    for tool in all_tools():
        labels |= {tool.displayName(), f"CanopyMap ▸ {tool.group()} ▸ {tool.displayName()}"}
    return labels | {re.sub(r" [\d.]+$", "", label) for label in labels}  # as in 'Threshold 0.50'


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), (path, anchor)


def test_the_readme_lists_every_page_and_every_block_is_of_a_tested_kind():
    assert set(re.findall(r"\(docs/([\w/-]+\.md)", TEXTS["README.md"])) == set(PAGES) - {
        "README.md"
    }
    user_pages = set(WRITTEN) - {"architecture.md"}
    kinds = {kind for name in user_pages for kind, _ in BLOCK.findall(TEXTS[name])}
    assert kinds == {"sh", "python", "text", "json"}


@pytest.mark.parametrize("name", WRITTEN)
def test_tools_parameters_and_menus_exist(name):
    tools, text, prose = all_tools(), TEXTS[name], prose_of(name)
    assert set(re.findall(r"canopymap:(\w+)", text)) <= {tool.name() for tool in tools}
    parameters = {
        d.name() for t in tools for d in (*t.parameterDefinitions(), *t.outputDefinitions())
    }
    source = code_in(
        "algorithms/**/*.py", "processing_provider/**/*.py", "ui/*.py", "dev", "metadata.txt"
    )
    settings = set(re.findall(r"CANOPYMAP_\w+", source))
    others = {
        "PATH",
        "TEMPORARY_OUTPUT",
        "NUMBA_CACHE_DIR",
        "NA",
        "B4",
        "PC1",
        "NDVI",
        *vars(registry),
    }
    assert set(re.findall(r"`([A-Z][A-Z0-9_]+)`", prose)) <= parameters | settings | others
    entries = re.findall(r'(?:_add\(|icon\(\), )"([^"…]+)', code_in("ui/menu.py"))
    for mention in re.findall(r"Raster ▸ CanopyMap ▸ (.*?)(?:\*|$)", prose):
        assert mention.startswith(tuple(entries)), mention


@pytest.mark.parametrize("name", WRITTEN)
def test_dev_commands_exist(name):
    for command, rest in re.findall(r"\./dev (\w+)([^`#\n]*)", TEXTS[name]):
        assert f"\n  {command})" in code_in("dev")
        benchmarks = re.findall(r" ([a-z_]+)", rest) if command == "bench" else []
        assert all((ROOT / f"benchmarks/bench_{each}.py").exists() for each in benchmarks), rest
        assert all((ROOT / "tests" / each).exists() for each in re.findall(r"test_\w+\.py", rest))


@pytest.mark.parametrize("name", [name for name in WRITTEN if commands_of(name)])
def test_commands_run_and_write_what_they_name(name, run_page):
    assert run_page(name)


@pytest.mark.parametrize("name", FIGURES)
def test_a_guide_gives_the_figure_that_it_promises(name, run_page):
    sentence, output, unit, tolerance = FIGURES[name]
    promised = float(re.search(sentence, prose_of(name))[1].replace(",", ""))
    found = float(re.findall(rf"(?m)^{output}:\s+(\S+)", run_page(name))[-1])
    assert found / unit == pytest.approx(promised, abs=tolerance)


@pytest.mark.parametrize("name", GUIDES)
def test_the_labels_that_a_guide_names_in_bold_exist(name, desktop_labels):
    used = [tool for tool in all_tools() if f"{tool.id()} " in commands_of(name)]
    parameters = [parameter for tool in used for parameter in tool.parameterDefinitions()]
    labels = {parameter.description() for parameter in parameters}
    labels |= {choice for each in parameters if each.type() == "enum" for choice in each.options()}
    bold = set(re.findall(r"\*\*(.+?)\*\*", prose_of(name))) - {"You need"}
    assert used and not bold - labels - desktop_labels - QGIS_LABELS


def test_the_pictures_are_used_and_small():
    shown = {name for text in TEXTS.values() for name in re.findall(r"images/([\w.-]+)", text)}
    sizes = {path.name: path.stat().st_size for path in (DOCS / "images").iterdir()}
    assert set(sizes) == shown and max(sizes.values()) < 200_000


@pytest.mark.parametrize(
    ("entry", "sample"),
    [("Load the aerial sample", "aerial"), ("Load the Sentinel-2 sample", "sentinel2")],
)
def test_the_panel_picks_the_image_and_the_sites_of_a_sample(entry, sample):
    analyst = Analyst()
    next(action for action in analyst.menu.entries.actions() if action.text() == entry).trigger()
    inputs, (image, *_, sites) = analyst.panel.inputs, SAMPLES[sample]
    wait_until(lambda: inputs.layer is not None)
    assert (inputs.image.name(), inputs.layer.name()) == (image.name, sites.name)
    layers = QgsProject.instance().mapLayers().values()
    assert [layer.isValid() for layer in layers] == [True] * len(SAMPLES[sample])
    analyst.leave()


@pytest.mark.parametrize("code", blocks("python"))
def test_scripts_run(code, folder):
    exec(code, {})
    assert all((folder / path).exists() for path in re.findall(r'"(dist/[^"]+)"', code))


@pytest.mark.parametrize("code", blocks("text"))
def test_formulas_and_rules_are_understood(code):
    if "->" not in code:
        names = band_names(run("indices", INPUT=IMAGE, FORMULAS=code)["OUTPUT"])
        assert names == re.findall(r"(?m)^(\w+) =", code)
        return
    classes = [name for names in re.findall("-> (.*)", code) for name in names.split("; ")]
    # Every class gets a column of sites across the whole sample, so that each rule finds some.
    grid = Raster(IMAGE).grid
    rows = [
        (box(top, 100 + 20 * n, top + 100, 104 + 20 * n, grid.transform), name)
        for n, name in enumerate(classes)
        for top in (50, 160, 270)
    ]
    sites = scratch_layer(rows, crs=f"wkt:{grid.crs}")
    found = run(
        "hierarchical",
        INPUT=IMAGE,
        TRAINING=sites,
        FIELD="class",
        RULES=code,
        LEARNER="minimum distance",
    )
    assert set(classes) <= set(classes_of(found["OUTPUT"]).values())


def test_the_model_file_has_the_parts_that_its_page_lists():
    path = temporary("model.canopymodel")
    run("minimumdistance", INPUT=IMAGE, TRAINING=POLYGONS, FIELD="class", MODEL=path)
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("model.json"))
    page = TEXTS["model-format.md"]
    shown = json.loads(BLOCK.search(page)[2])
    assert {**stored, "model": set(stored["model"])} == {**shown, "model": set(shown["model"])}
    for part, field in re.findall(r"(?m)^\| `(\w+)\.(\w+)`", page):
        assert field in stored["model"][part]


def test_the_tool_reference_is_current():
    generate = runpy.run_path(str(ROOT / "docs" / "generate.py"))
    assert generate["tool_reference"]() == TEXTS["tools.md"], "Run ./dev docs."
