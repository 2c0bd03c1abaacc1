"""ROS 2 bags with no ROS: reading, writing, depth for every frame, and its evaluation."""
