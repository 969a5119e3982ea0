# Every GPU of this machine.
defaults: [default]

devices: auto
