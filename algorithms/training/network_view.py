"""A pretrained network as one more view of the multi-scale method."""

from __future__ import annotations

from collections.abc import Sequence

from ..estimators.scale_views import View
from ..features.builder import RecipeBuilder
from ..features.network import add_network, colour_bands
from ..networks import Network


def network_columns(builder: RecipeBuilder, network: Network | None, bands: str) -> list[str]:
    """Add the features of the network, if there is one, and return their names."""
    return add_network(builder, colour_bands(builder, bands), network) if network else []


def with_network(
    builder: RecipeBuilder,
    network: Network | None,
    bands: str,
    bases: Sequence[int],
    names: list[str],
    views: list[View],
) -> tuple[list[str], list[View]]:
    """The features and views of `scale_features`, followed by those of the network."""
    if not network or not any(bases):
        warn_unused(builder, network)
        return names, views
    own = network_columns(builder, network, bands)
    view = View(range(len(names), len(names) + len(own)), len(own), range(len(own)))
    return names + own, [*views, view]


def warn_unused(builder: RecipeBuilder, network: Network | None) -> None:
    if network:
        builder.context.warn(
            f"The network {network.name} is not used, because this map is made pixel by pixel and "
            "the network would blur it. To use it, set 'Object size' to the width of 5 pixels or more."
        )
