"""The tool that writes a pretrained network's features."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.networks import NETWORKS, RESNET_18
from .. import parameters as p
from ..families import FeatureTool, chosen_network, network_parameters

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class NetworkFeaturesTool(FeatureTool):
    """Describes the pattern around each pixel with a neural network that was trained on photographs.

    It suits drone and aerial images. The network runs on the processor, and its feature maps are
    reduced to their first principal components, which any classifier can use as extra layers.

    Install ResNet-18 first, with 'Install missing packages'. Your own ONNX encoder works too.
    """

    key = "networkfeatures"
    title = "Pretrained network features"
    section = "Features"
    product = "Network features"
    keywords = "deep learning, cnn, resnet, onnx, embedding, encoder, transfer learning, texture"
    package_names = (RESNET_18.name,)

    def settings(self) -> list[p.Parameter]:
        bands_help = (
            "Type the three bands to show as red, green and blue, or one band to show as grey. The "
            "default is the image's red, green and blue. If those are not known, it is the bands "
            "in order or, with more than three, their first principal components."
        )
        return [
            *network_parameters("It must be installed first.", NETWORKS),
            p.text("BANDS", "Bands", bands_help),
            p.integer("COMPONENTS", "Number of components", "From 1 to 256.", 24),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_network_features

        network = chosen_network(call) or RESNET_18
        write_network_features(run, network, call.text("BANDS"), call.integer("COMPONENTS"))
