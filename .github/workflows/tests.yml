name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  lint-and-test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/run

  oldest-python-and-numpy:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: pip install --editable '.[dev]' 'numpy==1.26.*'
      - run: python -m pytest test/core

  ros:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        distro: [jazzy, kilted]
    steps:
      - uses: actions/checkout@v4
      - run: docker build --build-arg ROS_DISTRO=${{ matrix.distro }} --tag synlf .
      - name: Check that the launch and interoperability tests will not skip
        run: docker run --rm synlf python -c 'import cv_bridge, launch_pytest, sensor_msgs_py, tf2_ros, tf_transformations'
      - run: docker run --rm --shm-size 4g synlf python -m pytest test/ros
