# A photo camera through the program gphoto2, on a table turned by hand. For motors, see grbl.yaml.
version: 1

table:
  controller: hand

elevation: 30

camera:
  driver: gphoto2        # set the camera to JPEG, to manual exposure and to manual focus
  # port: usb:001,004    # only with several cameras; `viewsphere rig check` lists them
  # config:              # set and read back; the names differ by model: gphoto2 --list-config
  #   iso: 100
  #   shutterspeed: 1/60
