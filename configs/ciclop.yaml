# The BQ Ciclop scanner (horus-fw 0.2) with its own webcam. grbl.yaml explains the keys.
version: 1

controllers:
  ciclop:
    driver: ciclop
    port: /dev/ttyUSB0

table:
  controller: ciclop
  speed: 60
  homing: none           # it has no switch; `ask` lets you read a dial after a fault, instead of stopping

elevation: 10            # the camera's angle above level; `viewsphere rig calibrate` measures it

# lamps:                 # only if lamps are wired in place of the lasers
#   controller: ciclop
#   illuminations: {left: laser1, right: laser2}

camera:
  driver: opencv
  source: 0
  size: [1280, 960]
