"""Turns a list of steps into a model, laid out with inputs on the left and outputs on the right."""

import html
from typing import NamedTuple

from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildDependency,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
)
from qgis.core import QgsProcessingModelChildParameterSource as Source
from qgis.PyQt.QtCore import QPointF, QSizeF

OPTIONAL = QgsProcessingParameterDefinition.Flag.FlagOptional
BOX = QSizeF(250, 30)
ROW, INDENT = 60, 200
INPUTS_AT, STEPS_AT = 150, 520


class Ask:
    """An input of the model: a copy of the first parameter that it is given to, with `changes`."""

    def __init__(self, name, title=None, help_text=None, advanced=False, **changes):
        self.name, self.advanced = name, advanced
        named = {"name": name, "description": title, "help": help_text}
        self.changes = {**{key: text for key, text in named.items() if text}, **changes}

    def like(self, parameter):
        stored = {**parameter.toVariantMap(), **self.changes}
        required = stored.pop("required", False)
        copy = QgsProcessingParameters.parameterFromVariantMap(stored)
        flags = copy.flags() & ~copy.Flag.FlagAdvanced
        flags = flags & ~OPTIONAL if required else flags
        copy.setFlags(flags | copy.Flag.FlagAdvanced if self.advanced else flags)
        return copy


class Made(NamedTuple):
    step: str
    output: str = "OUTPUT"


class Chain:
    def __init__(self, title, *paragraphs):
        self.model = QgsProcessingModelAlgorithm(title, "Workflows", "workflows")
        self.paragraphs = paragraphs
        self.inputs, self.depths, self.top = [], {}, ROW

    def step(self, key, tool, title, keep=None, **settings):
        """Adds a step and returns its main output. `keep` maps the outputs to keep to their labels."""
        child = QgsProcessingModelChildAlgorithm(f"canopymap:{tool}")
        child.setChildId(key)
        child.setDescription(title)
        known, depth = len(self.inputs), 0
        algorithm = QgsApplication.processingRegistry().algorithmById(child.algorithmId())
        for name, value in settings.items():
            parameter = algorithm.parameterDefinition(name)
            values = value if parameter.type() == "multilayer" else [value]
            child.addParameterSources(name, [self._source(each, parameter) for each in values])
            depth = max([depth, *(self.depths[v.step] + 1 for v in values if isinstance(v, Made))])
        for parameter in algorithm.parameterDefinitions():
            # QGIS 3.22's designer calls a step invalid unless it spells out such defaults.
            needed = not (parameter.isDestination() or parameter.flags() & OPTIONAL)
            if needed and parameter.name() not in settings:
                default = Source.fromStaticValue(parameter.defaultValue())
                child.addParameterSources(parameter.name(), [default])
        self.depths[key] = depth
        child.setModelOutputs(
            {
                label: self._output(label, name, row)
                for row, (name, label) in enumerate(keep.items())
            }
            if keep
            else {}
        )
        asked = self.inputs[known:]
        for row, name in enumerate(asked):
            _place(self.model.parameterComponent(name), INPUTS_AT, self.top + ROW * row)
        _place(child, STEPS_AT + INDENT * depth, self.top + ROW * max(len(asked) - 1, 0) / 2)
        self.top += ROW * max(len(asked), len(keep or ()), 2)
        self.model.addChildAlgorithm(child)
        return Made(key)

    def run_after(self, key, earlier):
        self.model.childAlgorithm(key).setDependencies([QgsProcessingModelChildDependency(earlier)])

    def finished(self, *first):
        """Returns the finished model. `first` names the inputs that come first in the dialog."""
        model = self.model
        right = STEPS_AT + INDENT * max(self.depths.values()) + BOX.width() + 120
        for key in self.depths:
            child = model.childAlgorithm(key)
            for label in child.modelOutputs():
                output = child.modelOutput(label)
                output.setPosition(QPointF(right, output.position().y()))
        model.setParameterOrder([*first, *(name for name in self.inputs if name not in first)])
        model.updateDestinationParameters()
        model.setHelpContent(
            {
                "ALG_DESC": "</p><p>".join(html.escape(text, False) for text in self.paragraphs),
                "SHORT_DESCRIPTION": self.paragraphs[0],
                **{d.name(): html.escape(d.help(), False) for d in model.parameterDefinitions()},
            }
        )
        return model

    def _source(self, value, parameter):
        if isinstance(value, Made):
            for output in self.model.childAlgorithm(value.step).modelOutputs().values():
                if output.childOutputName() == value.output:  # skipping it would starve this step
                    self.model.childAlgorithm(value.step).modelOutput(output.name()).setMandatory(
                        True
                    )
            return Source.fromChildOutput(*value)
        if not isinstance(value, Ask):
            return Source.fromStaticValue(value)
        if value.name not in self.inputs:
            self.inputs.append(value.name)
            self.model.addModelParameter(
                value.like(parameter), QgsProcessingModelParameter(value.name)
            )
        return Source.fromModelParameter(value.name)

    def _output(self, label, name, row):
        output = QgsProcessingModelOutput(label, label)
        output.setChildOutputName(name)
        output.setDefaultValue(QgsProcessing.TEMPORARY_OUTPUT)
        _place(output, 0, self.top + ROW * row)
        return output


def _place(component, x, y):
    component.setPosition(QPointF(x, y))
    component.setSize(BOX)
