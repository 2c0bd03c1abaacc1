<?xml version="1.0"?>
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- `origin` places ${name}_link in `parent`: at the lens's entrance pupil, with x forward, y left and z up.
       The housing is a box in metres, whose front is `ahead` of the pupil.
       Set optical_frame to false if the calibration has a mount, since calibration_node then publishes that frame. -->
  <xacro:macro name="synlf_camera"
               params="parent *origin name:=synlf length:=0.12 width:=0.06 height:=0.06 ahead:=0 optical_frame:=true">
    <joint name="${name}_joint" type="fixed">
      <parent link="${parent}"/>
      <child link="${name}_link"/>
      <xacro:insert_block name="origin"/>
    </joint>

    <xacro:property name="housing">
      <origin xyz="${ahead - length / 2} 0 0"/>
      <geometry>
        <box size="${length} ${width} ${height}"/>
      </geometry>
    </xacro:property>
    <link name="${name}_link">
      <visual>
        <xacro:insert_block name="housing"/>
      </visual>
      <collision>
        <xacro:insert_block name="housing"/>
      </collision>
    </link>

    <xacro:if value="${optical_frame}">
      <joint name="${name}_optical_joint" type="fixed">
        <parent link="${name}_link"/>
        <child link="${name}_optical_frame"/>
        <origin xyz="0 0 0" rpy="${-pi / 2} 0 ${-pi / 2}"/>
      </joint>
      <link name="${name}_optical_frame"/>
    </xacro:if>
  </xacro:macro>
</robot>
