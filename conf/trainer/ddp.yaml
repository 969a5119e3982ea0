# Every GPU of this machine, each with the whole table and a share of the batch.
defaults: [default]

devices: auto
strategy: ddp
