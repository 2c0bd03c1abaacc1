# A calibration of format 1 with every key. Every release must read it to the same values: never edit it.
sensor:
  width_px: 48
  height_px: 32
  bayer: grbg
  black_level: 168.0
  white_level: 4095
grid:
  layout: hex
  pitch_px: 8.0
  rotation_deg: 30.0
  origin_px: [23.5, 15.5]
  distortion_x_px: [0.25, 0.0, 0.5]
  distortion_y_px: [0.0, 0.0, 0.0, 1.0]
  view_step_px: 0.5
  inverted: true
depth:
  alpha: 16.5
  beta: -8.3
  min_m: 0.6
  max_m: 4.0
  field_curvature_px: [0.5, 0.1, 0.2, 0.04, 0.08, 0.16]
camera:
  fx: 4080.0
  fy: 4081.0
  cx: 2.5
  cy: 1.25
  distortion: [-0.3, 0.1, 0.001, -0.002, 0.0]
  rectified_zoom: 1.01
mount:
  parent_frame: tool0
  child_frame: camera_optical
  translation_m: [0.05, -0.03, 0.11]
  rotation_xyzw: [0.0, 0.0, 0.6, 0.8]
white_image: white.png
dark_image: dark.png
format_version: 1
