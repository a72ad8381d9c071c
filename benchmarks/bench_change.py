"""Change detection and normalisation: on Taizhou, on simulated pairs, and timed beside OTB.

The settings were chosen on the northern half of Taizhou, and on simulated pairs.
CANOPYMAP_TOOLS picks from accuracy, simulated and speed.
"""

import numpy as np
from harness import DATA, heading, otb, ours, picked, row, scratch, seconds, times_faster, tool
from osgeo import gdal
from scipy import ndimage
from skimage.filters import threshold_otsu
from sklearn.metrics import cohen_kappa_score
from toolbox import mirrored, write_like

BEFORE, AFTER, LABELS = (str(DATA / f"taizhou/{n}.tif") for n in ("before", "after", "labels"))
PARTS = {"Whole": np.s_[:], "North": np.s_[:200], "South (held out)": np.s_[200:]}
SCENES = {
    "Sentinel-2, Amazon": "amazon_sentinel2/image.tif",
    "Sentinel-2, burn": "bc_burn/image.tif",
    "Aerial, 4 bands": "denmark_crowns/image.tif",
    "AVIRIS, 200 bands": "indian_pines/indian_pines.tif",
}


def read(path):
    return gdal.Open(str(path)).ReadAsArray()


def otb_mad(before, after):
    otb(f"MultivariateAlterationDetector -in1 {before} -in2 {after} -out {scratch('otb.tif')}")
    return scratch("otb.tif")


def marked_by_otb(before, after):
    """OTB stops at the MAD variates, so their standardised length is cut at Otsu's threshold."""
    variates = read(otb_mad(before, after))
    length = np.linalg.norm(variates / variates.std(axis=(1, 2), keepdims=True), axis=0)
    return length > threshold_otsu(length)


def marked(before, after):
    return read(tool("detectchange", BEFORE=before, AFTER=after)["OUTPUT"]) == 1


def with_gain_and_noise(values, level=0.1):
    random = np.random.default_rng(0)
    noise = random.normal(size=values.shape) * values.std(axis=(1, 2), keepdims=True) * level
    return ((values + noise) * random.uniform(0.5, 2, (len(values), 1, 1)) + 10).astype("f4")


def accuracy():
    labels, before = read(LABELS), read(BEFORE)
    unchanged = labels == 1

    def by_part(title, figure):
        row(title, *(figure(part) for part in PARTS.values()))

    def kappa(found):
        def of(part):
            known = labels[part] > 0
            return f"{cohen_kappa_score(labels[part][known] == 2, found[part][known]):.3f}"

        return of

    def proportion(flags, among):
        return lambda part: f"{100 * flags[part][among[part]].mean():.1f} %"

    heading("Taizhou, 2000 to 2003", "Figure", *PARTS)
    by_part("Kappa of `detectchange`", kappa(marked(BEFORE, AFTER)))
    by_part("Kappa of OTB's MAD", kappa(marked_by_otb(BEFORE, AFTER)))
    same = write_like(gdal.Open(BEFORE), "same.tif", with_gain_and_noise(before))
    for name, method in (("`detectchange`", marked), ("OTB's MAD", marked_by_otb)):
        by_part(
            f"Gain and noise only: marked by {name}", proportion(method(BEFORE, same), labels >= 0)
        )

    matched = tool("normalise", INPUT=AFTER, REFERENCE=BEFORE, OUTPUT=scratch("n.tif"))["OUTPUT"]
    model, first, second = scratch("m.canopymodel"), scratch("first.tif"), scratch("second.tif")
    tool("kmeans", INPUT=BEFORE, CLUSTERS=4, MODEL=model, OUTPUT=first)
    for title, image in (("as delivered", AFTER), ("after `normalise`", matched)):
        squares = np.mean((read(image).astype(float) - before) ** 2, axis=0)
        by_part(
            f"Unchanged pixels: RMSE {title}",
            lambda part: f"{np.sqrt(squares[part][unchanged[part]].mean()):.2f}",  # noqa: B023
        )
        tool("applymodel", INPUT=image, MODEL=model, ALLOW_UNLIKE=image == AFTER, OUTPUT=second)
        agree = read(first) == read(second)
        by_part(f"Unchanged pixels: same class {title}", proportion(agree, unchanged))

    changes = tool("detectchange", BEFORE=BEFORE, AFTER=AFTER, OUTPUT=scratch("c.tif"))["OUTPUT"]
    for title, more in (("alone", {}), ("with `CHANGED`", {"CHANGED": changes})):
        codes = read(tool("transitions", BEFORE=first, AFTER=second, **more)["OUTPUT"])
        moved = codes // 10 != codes % 10
        by_part(f"Unchanged pixels given a transition, {title}", proportion(moved, unchanged))
        by_part(f"Changed pixels given a transition, {title}", proportion(moved, labels == 2))


def second_dates(values):
    """By title: a second date before its gains and noise, and where it changed."""
    rows, columns = np.indices(values.shape[1:]) / np.reshape(values.shape[1:], (2, 1, 1))
    nowhere, elsewhere = rows < 0, np.roll(values[:, ::-1], values.shape[2] // 2, axis=2)
    yield "Gain and noise", values, nowhere
    yield "Gamma curve", np.maximum(values, 0) ** 0.45, nowhere
    yield (
        "Shift of half a pixel",
        ndimage.shift(values, (0, 0.4, 0.3), order=1, mode="nearest"),
        nowhere,
    )
    for title, part in (("4 %", (rows < 0.2) & (columns < 0.2)), ("60 %", columns < 0.6)):
        yield f"{title} replaced", np.where(part, elsewhere, values), part


def simulated():
    cells = {}
    for path in SCENES.values():
        source = gdal.Open(str(DATA / path))
        values = source.ReadAsArray()[:, :300, :300].astype("f4")
        before = write_like(source, "before.tif", values)
        for title, later, truth in second_dates(values):
            found = marked(before, write_like(source, "after.tif", with_gain_and_noise(later)))
            hits = f"; {100 * found[truth].mean():.0f} %" if truth.any() else ""
            cells.setdefault(title, []).append(f"{100 * found[~truth].mean():.1f} %{hits}")
    heading(
        "Simulated pairs: unchanged pixels marked; changed pixels found", "Second date", *SCENES
    )
    for title, figures in cells.items():
        row(title, *figures)


def speed():
    heading("Six bands", "Image", "`detectchange`", "OTB's single pass of MAD", "Faster by")
    larger = [mirrored(path, f"large{n}.tif", 3000) for n, path in enumerate((BEFORE, AFTER))]
    for title, (before, after) in (("400²", (BEFORE, AFTER)), ("3000²", larger)):
        own = ours("detectchange", BEFORE=before, AFTER=after)
        rival = seconds(lambda: otb_mad(before, after))  # noqa: B023
        row(title, own, rival, times_faster(rival, own))


def main():
    parts = {part.__name__: part for part in (accuracy, simulated, speed)}
    for name in picked(parts):
        parts[name]()
