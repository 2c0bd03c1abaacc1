# For a MoveIt configuration: fills the planning scene's octomap from depth_node. It needs moveit_ros_perception.
# move_group also needs octomap_frame and octomap_resolution, and TF from that frame to the camera's optical frame.
sensors:
  - synlf
synlf:
  sensor_plugin: occupancy_map_monitor/PointCloudOctomapUpdater
  point_cloud_topic: /planning/points  # not /points, in which all that is too near or too far is NaN
  max_range: 4.0  # a point within this is an obstacle; one beyond it only clears its ray, up to here
  point_subsample: 2
  padding_offset: 0.03
  padding_scale: 1.0
  max_update_rate: 5.0
  filtered_cloud_topic: points_without_robot
