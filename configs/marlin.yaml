# Table, arm and lamps on a 3-D printer's board with Marlin 2. grbl.yaml explains the keys.
version: 1

controllers:
  board:
    driver: marlin
    port: /dev/ttyUSB0
    baud: 250000           # or 115200: it is fixed when the firmware is built
    soft_endstops: false   # or Marlin clips the table at the bed's edge; `limits` below still guard the arm

table:
  controller: board
  axis: X
  units_per_turn: 360      # 360 if M92 is steps per degree
  speed: 60
  homing: switch           # Marlin cannot brake gently, so after a stop the axes are homed again
                           # it seeks a switch for 1.5 times the axis's length: build it with X_MAX_POS 360

arm:
  controller: board
  axis: Y
  limits: [0, 80]
  homing: switch

lamps:
  controller: board
  illuminations:           # outputs: fan0 to fan7, which dim; a build has only the fans that its board has
    left: fan0
    right: fan1

camera:
  driver: opencv
  source: 0
