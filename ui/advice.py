"""The panel's hint on what to do next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..algorithms.errors import comma_list, counted
from ..algorithms.learning.dataset import FEW_SITES
from ..algorithms.samples.labels import label_key
from .class_style import ClassEntry
from .session import Session

if TYPE_CHECKING:
    from ..algorithms.interactive.review import Review


def next_step(
    session: Session, has_layer: bool, classes: Sequence[ClassEntry], review: Review | None
) -> str:
    """The most urgent thing for the user to do."""
    if session.image is None:
        return "Add an image to the project and pick it above, or try the sample scene."
    if session.problem:
        return session.problem
    if has_layer and session.classes is None:
        return "Pick the field that holds each site's class."
    if not classes:
        return "Type the name of a first class below, such as forest, and press Enter."
    if session.detecting:
        return _next_detection_step(session, classes)
    if empty := [entry.name for entry in classes if not entry.sites]:
        return (
            f"Draw over an example of {comma_list(empty, 3)}: click its corners, then right-click."
        )
    if len(classes) == 1:
        return "Add a second class. The preview appears once two classes have a site."
    if (
        review
        and review.accuracy
        and (missed := review.accuracy.confusion.missed_classes_warning())
    ):
        return f"{missed} Draw more sites there, far apart."
    if sparse := [entry.name for entry in classes if entry.sites < FEW_SITES]:
        return (
            f"Draw more of {comma_list(sparse, 3)}: {FEW_SITES} sites or more per class, far apart."
        )
    if review and review.bunched:
        return f"The sites of {comma_list(review.bunched, 3)} lie close together. Draw more, far apart."
    if review and review.suspects:
        sites = counted(len(review.suspects), "suspect site")
        return f"Look at the {sites} under Check, or press Draw here."
    return "Draw where the preview is wrong, or press Draw here. When it looks right, classify."


def _next_detection_step(session: Session, classes: Sequence[ClassEntry]) -> str:
    target = next((own for own in classes if own.key == label_key(session.target)), classes[0])
    if not target.sites:
        return f"Draw over an example of {target.name}: click its corners, then right-click."
    if target.sites < FEW_SITES:
        return f"Draw more of {target.name}: {FEW_SITES} sites or more, far apart."
    return "Move the threshold until the preview looks right. Recall ignores false positives."


def brush_step(session: Session) -> str:
    if session.detecting:
        return "Paint the species where it is missed, and any other class where it is wrong."
    return "Choose a class, and paint where the map is wrong. The right button erases."
