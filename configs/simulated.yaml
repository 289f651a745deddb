# A simulated rig, which works as it stands:
#   viewsphere acquire configs/simulated.yaml dataset --object mug
version: 1

controllers:
  board:
    driver: simulated

table:
  controller: board
  axis: X
  speed: 90            # degrees a second
  homing: switch

arm:
  controller: board
  axis: Y
  speed: 30
  limits: [0, 90]      # elevations: 0 is level, 90 is from above
  homing: switch

lamps:
  controller: board
  illuminations:       # a name of your choice, and the outputs that it lights
    left: left
    right: right

camera:
  driver: simulated

settle: 0.2            # seconds from arrival until the picture is still

# With this section, any rig file runs on simulated hardware.
simulation:
  realtime: false      # true waits for every move; false runs as fast as it can
  size: 256            # pixels, or [width, height]
  # object: mug        # a built-in object or a mesh file; without it, the one named on the command line
  # faults:            # see docs/rigs.md for them all
  #   seed: 1
  #   reboot: 0.02     # the chance at every move
  #   backlash: 0.5    # degrees
