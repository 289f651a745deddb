# Table, arm and lamps on a grblHAL board, and a network camera. grbl.yaml explains the keys.
version: 1

controllers:
  board:
    driver: grblhal
    port: /dev/ttyACM0   # or socket://HOST:PORT for a board on the network

table:
  controller: board
  axis: A                # any of X, Y, Z, A, B and C that the build has
  speed: 60
  homing: switch         # the order of homing is a setting, $44 and up; set this axis's travel, $133, to 360

arm:
  controller: board
  axis: Y
  units_per_turn: -360   # positive is towards the switch ($23=0), which is at the bottom
  limits: [0, 80]
  homing: switch

lamps:
  controller: board
  illuminations:         # outputs: spindle (dims), coolant and mist
    left: spindle
    right: coolant
    top: mist

camera:
  driver: opencv
  source: rtsp://127.0.0.1:8554/camera   # lock exposure, white balance and focus on the camera's own page
  latency: 1.0           # seconds by which the stream may lag; `viewsphere rig check` tells if it is more
