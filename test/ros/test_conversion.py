"""Arrays go through rclpy's own serialiser, and come back as they were."""

from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from support.ros import points

from synlf_core.calibration import Camera
from synlf_core.messages import camera_info_fields, cloud_fields, depth_fields, image_fields, read_depth, read_frame
from synlf_ros.conversion import to_message

sizes = st.tuples(st.integers(1, 9), st.integers(1, 9))


def received(message_type, fields):
    return deserialize_message(serialize_message(to_message(message_type, fields)), message_type)


@given(st.sampled_from(["u1", "<u2", ">u2"]), sizes, st.sampled_from(["mono", "rgb", "gbrg"]), st.data())
def test_an_image(dtype, size, kind, draw):
    pixels = draw.draw(arrays(dtype, (*size, 3) if kind == "rgb" else size)).swapaxes(0, 1)
    bayer = kind if kind == "gbrg" else None
    frame = read_frame(received(Image, image_fields(pixels, bayer)))
    assert_array_equal(frame.pixels, pixels)
    assert frame.bayer == bayer


@given(arrays("float32", sizes))
def test_a_depth_image(depth_m):
    assert_array_equal(read_depth(received(Image, depth_fields(depth_m))), depth_m, strict=True)


@given(sizes, st.integers(1, 4), st.data())
def test_a_cloud(size, stride, draw):
    points_m, colours = draw.draw(arrays("float32", (*size, 3))), draw.draw(arrays("uint8", (*size, 3)))
    cloud = received(PointCloud2, cloud_fields(points_m, colours, stride))
    assert_array_equal(points(cloud), points_m[::stride, ::stride])
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "rgb"]


@given(*[st.floats(1, 1e5)] * 4, sizes)
def test_camera_info(fx, fy, cx, cy, size):
    info = received(CameraInfo, camera_info_fields(Camera(fx=fx, fy=fy, cx=cx, cy=cy), *size))
    assert (info.height, info.width) == size
    assert list(info.k) == [fx, 0, cx, 0, fy, cy, 0, 0, 1]
