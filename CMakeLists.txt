cmake_minimum_required(VERSION 3.16)
project(synlf_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

set(messages msg/Calibration.msg msg/CalibrationFile.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} srv/Capture.srv DEPENDENCIES sensor_msgs std_msgs)
# This target has no headers of its own, and CMake refuses to export NumPy's when they lie in our .venv.
set_property(TARGET ${PROJECT_NAME}__rosidl_generator_py PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")

# rosidl owns the installed synlf_ros package and puts it on PYTHONPATH; our modules go beside its msg/.
ament_get_python_install_dir(python_dir)
install(DIRECTORY synlf_ros DESTINATION ${python_dir} PATTERN __pycache__ EXCLUDE PATTERN __init__.py EXCLUDE)
# The core's .msg files are links into msg/, which would dangle once installed.
install(DIRECTORY synlf_core DESTINATION ${python_dir} PATTERN __pycache__ EXCLUDE PATTERN *.msg EXCLUDE)
install(FILES ${messages} DESTINATION ${python_dir}/synlf_core/messages)

foreach(node calibration_node depth_node simulated_camera_node)
  configure_file(scripts/node.in executables/${node} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/executables/${node} DESTINATION lib/${PROJECT_NAME})
endforeach()
install(PROGRAMS scripts/capture DESTINATION lib/${PROJECT_NAME})

install(DIRECTORY config launch urdf DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
