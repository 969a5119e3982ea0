# @package _global_
defaults:
  - /model/xsimgcl
  - xsimgcl-yelp

trainer: {max_epochs: 30, check_val_every_n_epoch: 5}
