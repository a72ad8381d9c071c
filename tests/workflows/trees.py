"""The two workflows on single trees."""

from .chain import Ask, Chain

EXAMPLES = {name: Ask(name) for name in ("EXAMPLES", "PLOTS", "DIAMETER", "HEIGHT")}
ADVANCED = {name: Ask(name, advanced=True) for name in ("MIN_HEIGHT", "NETWORK", "MASK")}


def treespecies():
    chain = Chain(
        "Tree species by crown",
        "Outlines single trees, and gives each crown a species from a sample of known trees.",
        "The crowns are found in a canopy height model, or in a fine image with example trees or a "
        "typical diameter. The species come from each crown's spectrum, texture, height and shape. "
        "The two rasters may be the same, or may have different grids.",
    )
    canopy_help = "Use the finest raster that you have. A crown must be at least 3 pixels wide."
    crowns = chain.step(
        "crowns",
        "treecrowns",
        "Outline the crowns",
        {"REPORT": "Crown report", "MODEL": "Crown model"},
        INPUT=Ask("CANOPY", "Image or height model for the crowns", canopy_help),
        **EXAMPLES,
        **ADVANCED,
    )
    known_help = "Use stem positions or crown outlines, with 10 or more trees for each species."
    chain.step(
        "species",
        "classifyobjects",
        "Classify the crowns",
        {"OUTPUT": "Crowns with species", "REPORT": "Species report", "MODEL": "Species model"},
        INPUT=Ask("INPUT", "Image for the species", "Use the image that has the most bands."),
        OBJECTS=crowns,
        TRAINING=Ask("TRAINING", "Trees of known species", known_help, required=True),
        FIELD=Ask("FIELD", "Species field", required=True),
        GROUP=Ask("GROUP", advanced=True),
        VALIDATION=Ask("VALIDATION"),
        EXTRA=[EXAMPLES["HEIGHT"]],
    )
    return chain.finished("INPUT", "CANOPY", "TRAINING", "FIELD", "HEIGHT")


def orchardcount():
    chain = Chain(
        "Orchard tree count",
        "Counts the trees of an orchard by block, and measures the size and colour of each tree.",
        "Outline or click 20 to 30 trees, or type a typical crown diameter. Each crown gets its "
        "area, its diameter and the mean of each band. Add indices to the features to find weak "
        "trees.",
    )
    image = Ask("INPUT", "Image")
    crowns = chain.step(
        "count",
        "treecrowns",
        "Find and count the trees",
        {"TOPS": "Tree tops", "REPORT": "Count report", "MODEL": "Crown model"},
        INPUT=image,
        **EXAMPLES,
        ZONES=Ask("ZONES", "Blocks"),
        NAME_FIELD=Ask("NAME_FIELD", "Block name field"),
        **ADVANCED,
    )
    chain.step(
        "measure",
        "standfeatures",
        "Measure each tree",
        {"OUTPUT": "Trees"},
        INPUT=image,
        STANDS=crowns,
        FEATURES=Ask("FEATURES", "Features", "Each tree gets the mean of these."),
        SENSOR=Ask("SENSOR", advanced=True),
    )
    return chain.finished("INPUT", "EXAMPLES", "PLOTS", "DIAMETER", "ZONES", "NAME_FIELD")
