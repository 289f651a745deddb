# Two Zaber rotary stages on one chain. Needs the extra `zaber`. grbl.yaml explains the keys.
version: 1

controllers:
  chain:
    driver: zaber
    port: /dev/ttyUSB0

table:
  controller: chain
  axis: 1                    # the device's number on the chain, or DEVICE/AXIS such as 1/2
  units_per_turn: 1536000    # microsteps a turn: 360 divided by the microstep size on the stage's data sheet
  speed: 20                  # the stage moves at its own maxspeed; give that here, for estimates and timeouts
  homing: switch

arm:
  controller: chain
  axis: 2
  units_per_turn: 1536000
  speed: 20
  limits: [0, 80]
  homing: switch

camera:
  driver: opencv
  source: 0
