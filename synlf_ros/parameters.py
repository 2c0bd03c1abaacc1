"""ROS parameters, from the descriptions and ranges that the core's settings already have."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from synlf_core.calibration.document import explain
from synlf_core.errors import SynLFError

Settings = TypeVar("Settings", bound=BaseModel)


def declare_fixed(node: Node, name: str, default: Any, description: str) -> Any:
    """The value of a parameter that can be set only at start-up."""
    return node.declare_parameter(name, default, ParameterDescriptor(description=description, read_only=True)).value


class LiveSettings(Generic[Settings]):
    """One parameter for each field of `model`. `value` is replaced whole, and only by a valid set of them."""

    def __init__(self, node: Node, model: type[Settings]) -> None:
        self._model = model
        declared = [
            node.declare_parameter(name, schema["default"], _describe(schema))
            for name, schema in model.model_json_schema()["properties"].items()
        ]
        self.value = self._validate({}, declared)
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            self.value = self._validate(dict(self.value), parameters)
        except SynLFError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _validate(self, values: dict[str, Any], changes: Sequence[Parameter]) -> Settings:
        ours = {change.name: change.value for change in changes if change.name in self._model.model_fields}
        try:
            return self._model.model_validate(values | ours, strict=True)
        except ValidationError as error:
            raise SynLFError(f"{explain(error)}. Correct the parameter.") from None


def _describe(schema: dict[str, Any]) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=schema["description"])
    if schema["type"] == "integer":
        descriptor.integer_range = [IntegerRange(from_value=schema["minimum"], to_value=schema["maximum"], step=1)]
    elif schema["type"] == "number":
        low, high = float(schema["minimum"]), float(schema["maximum"])
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        descriptor.dynamic_typing = True  # so that `max_depth_m:=2` is as good as 2.0
    return descriptor
