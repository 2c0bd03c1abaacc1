"""The ROS 2 nodes: message conversion and wiring around `synlf_core`, and no mathematics."""

from pkgutil import extend_path

# Run from the checkout, the generated `synlf_ros.msg` is found in the built package.
__path__ = extend_path(__path__, __name__)
