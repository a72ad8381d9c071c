"""The manual's examples run, and its links and names are real."""

import json
import re
import runpy
import subprocess
import zipfile

import pytest
from qgis.core import QgsApplication
from support import (
    IMAGE,
    POLYGONS,
    ROOT,
    band_names,
    box,
    classes_of,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)
from workflows.small import saved, write_image, write_stands

from canopymap.algorithms import registry
from canopymap.algorithms.raster.source import Raster

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}
WRITTEN = [name for name in PAGES if name != "tools.md"]
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")


def blocks(language):
    """The code of each block, as a case named for its page."""
    found = ((name, *block) for name in WRITTEN for block in BLOCK.findall(TEXTS[name]))
    return [pytest.param(code, id=name) for name, kind, code in found if kind == language]


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_in(*patterns):
    paths = (path for pattern in patterns for path in ROOT.glob(pattern))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A clone's sample, and small stand-ins for the files that the examples name."""
    (tmp_path / "resources").symlink_to(ROOT / "resources")
    for names, write in {
        ("image.tif", "image2.tif", "spot.tif"): write_image,
        ("dem.tif", "dem2.tif"): lambda path: write_raster(stripes()[0], path),
        ("inventory.gpkg", "county2.gpkg", "plots.gpkg", "compartments.gpkg"): write_stands,
        ("volume.tif",): lambda path: write_raster(stripes()[0] / 5, path),
        ("trees.gpkg",): lambda path: saved(scratch_layer(stripe_sites()[-3:]), path),
    }.items():
        for name in names:
            write(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        target = PAGES[name].parent / path if path else PAGES[name]
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), (path, anchor)


def test_the_readme_lists_every_page_and_every_block_is_of_a_tested_kind():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", TEXTS["README.md"])) == set(PAGES) - {"README.md"}
    user_pages = set(WRITTEN) - {"architecture.md"}
    kinds = {kind for name in user_pages for kind, _ in BLOCK.findall(TEXTS[name])}
    assert kinds == {"sh", "python", "text", "json"}


@pytest.mark.parametrize("name", WRITTEN)
def test_tools_parameters_and_menus_exist(name):
    tools = QgsApplication.processingRegistry().providerById("canopymap").algorithms()
    text, prose = TEXTS[name], " ".join(BLOCK.sub("", TEXTS[name]).split())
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


@pytest.mark.parametrize("code", [b for b in blocks("sh") if "./dev" not in b.values[0]])
def test_commands_run_and_write_what_they_name(code, folder):
    done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all((folder / path).exists() for path in re.findall(r"=([\w/]+\.[a-z]+)", code))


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
