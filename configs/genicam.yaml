# An industrial GigE Vision or USB3 Vision camera through Aravis, on a table turned by hand. For motors, see grbl.yaml.
# Needs the extra `genicam` and the system's Aravis 0.8 (on Debian: gir1.2-aravis-0.8).
version: 1

table:
  controller: hand

elevation: 30

camera:
  driver: genicam
  address: 127.0.0.1     # the camera's IP address, or the name of a USB camera as arv-tool-0.8 prints it
  # size: [1280, 1024]
  # exposure_us: 10000   # automatic exposure and gain are turned off
  # gain: 0
  # pixel_format: RGB8   # Mono8, RGB8, BGR8, or an 8-bit Bayer format; by default the best in colour
