# @package _global_
# BUIR's defaults and protocol, with half of each user's items in train.
defaults:
  - paper/base
  - override /model: buir
  - override /data: citeulike

model:
  learning_rate: 1.0e-3
  schedule: constant
  weight_decay: 1.0e-4
  momentum: 0.995
  predictor_start: random
  encoder: {width: 250, depth: 3, init: xavier}
data: {train_share: 0.5, drop_cold_items: true, batch_size: 1024}
trainer: {max_epochs: 100, check_val_every_n_epoch: 5}
