# No motors: a webcam, and an object on a paper dial that you turn when asked.
version: 1

table:
  controller: hand       # seen from above, the angle grows as the object turns anticlockwise

elevation: 30            # the camera's angle above level. To move the camera too, use instead:
# arm: {controller: hand, limits: [0, 90]}

camera:
  driver: opencv
  source: 0              # the camera's number, a device such as /dev/video2, or an rtsp:// or http:// address
  # size: [1280, 720]
  # Exposure, white balance and focus are locked where the camera has settled by itself, unless given here.
  # exposure: 150        # in the camera's units: 100 microseconds on Linux
  # white_balance: 4600  # kelvin
  # focus: 30

settle: 0.2
