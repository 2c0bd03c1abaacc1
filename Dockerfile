# SynLF on the official ROS image, with all that its launch and interoperability tests need.
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base

WORKDIR /synlf
COPY package.xml .
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-dev python3-venv \
    && rosdep update --rosdistro "$ROS_DISTRO" \
    && rosdep install --yes --from-paths . --skip-keys rviz2 \
    && rm -rf /var/lib/apt/lists/*

# For a GPU, build with an empty TORCH_INDEX.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY . .
RUN PIP_EXTRA_INDEX_URL=$TORCH_INDEX PIP_NO_CACHE_DIR=1 /ros_entrypoint.sh scripts/with-ros true

ENTRYPOINT ["/ros_entrypoint.sh", "scripts/with-ros"]
CMD ["ros2", "launch", "synlf_ros", "demo.launch.py"]
