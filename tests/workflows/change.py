"""The workflow from two images to the areas of their class transitions."""

from .chain import Ask, Chain, Made


def changebetweendates():
    chain = Chain(
        "Change between two dates",
        "Maps what each land cover became between two images, from training sites on the earlier one.",
        "A classifier is trained on the earlier image. The later image is normalised to it, and is "
        "mapped by the same model. A difference between the two maps counts only where the images "
        "themselves changed.",
        "For areas with confidence intervals, type the true transition of each point to check into "
        "its field 'reference', and run 'Accuracy assessment'.",
    )
    before = Ask("BEFORE", "Earlier image", "The training sites show the land cover on this date.")
    after_help = "It needs the same bands and season. Its units and its grid may differ."
    after, mask = Ask("AFTER", "Later image", after_help), Ask("MASK")
    changed = chain.step(
        "detect",
        "detectchange",
        "Find the change",
        {"OUTPUT": "Change map", "VEGETATION": "Vegetation change", "REPORT": "Change report"},
        BEFORE=before,
        AFTER=after,
        MASK=mask,
        THRESHOLD=Ask("THRESHOLD", "Change threshold", advanced=True),
    )
    matched = chain.step(
        "normalise", "normalise", "Match the later image", INPUT=after, REFERENCE=before, MASK=mask
    )
    earlier = chain.step(
        "classify",
        "classify",
        "Map the earlier image",
        {"OUTPUT": "Earlier map", "REPORT": "Classification report"},
        INPUT=before,
        TRAINING=Ask("TRAINING"),
        FIELD=Ask("FIELD"),
        MASK=mask,
    )
    later = chain.step(
        "apply", "applymodel", "Map the later image", INPUT=matched, MODEL=Made("classify", "MODEL")
    )
    transitions = chain.step(
        "transitions",
        "transitions",
        "Compare the maps",
        {"OUTPUT": "Transitions", "TABLE": "Transition matrix", "REPORT": "Transitions report"},
        BEFORE=earlier,
        AFTER=later,
        CHANGED=changed,
    )
    keep = {"OUTPUT": "Points to check"}
    chain.step("sample", "stratifiedsample", "Draw validation points", keep, INPUT=transitions)
    return chain.finished("BEFORE", "AFTER", "TRAINING", "FIELD")
