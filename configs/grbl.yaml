# Table, arm and lamps on one GRBL 1.1 board (such as an Arduino Uno with a CNC shield), and a USB camera.
# Copy this file, edit it, then run: viewsphere rig check my-rig.yaml
version: 1

controllers:
  board:
    driver: grbl
    port: /dev/ttyUSB0   # COM3 on Windows; `viewsphere rig check` lists the ports
    baud: 115200

table:
  controller: board
  axis: X
  units_per_turn: 360    # GRBL's "mm" for one turn: 360 if $100 is steps per degree; negative reverses it
  speed: 60              # degrees a second; GRBL's own $110 caps it
  backlash: 2            # degrees of play to take up: every angle is reached from below
  homing: switch         # needs $22=1 and $130=360, and a switch that the table can turn past, with $21=0
                         # `none` takes wherever it stands as home_at; `ask` asks you
  home_at: 0             # the angle at which homing ends

arm:                     # without an arm, remove this and add `elevation: 30`, the camera's angle above level
  controller: board
  axis: Y
  units_per_turn: -360   # GRBL homes in its positive direction ($23=0), so for a switch at the bottom that is down
  speed: 20
  limits: [0, 80]        # elevations: 0 is level, 90 is from above
  homing: switch         # stock GRBL homes Z first: fit a Z switch, or build it to home X and Y only
  home_at: 0             # the elevation after the pull-off, $27

lamps:                   # optional
  controller: board
  warm_up: 0             # seconds until the light is steady
  illuminations:         # outputs: spindle (D11, dims) and coolant (A3)
    left: spindle
    right: coolant
    # soft: {spindle: 0.4, coolant: 1}

camera:                  # see webcam.yaml, gphoto2.yaml and genicam.yaml
  driver: opencv
  source: 0

settle: 0.3              # seconds from arrival until the picture is still
