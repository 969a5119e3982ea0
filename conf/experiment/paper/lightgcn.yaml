# @package _global_
# LightGCN's settings for Gowalla and Yelp. Users are drawn uniformly, then one of their items.
defaults:
  - paper/base
  - override /model: lightgcn
  - override /data: gowalla

model: {learning_rate: 1.0e-3, schedule: constant, l2_weight: 1.0e-4, encoder: {init: 0.1}}
data: {batch_size: 2048, edge_power: 1.0}
trainer: {max_epochs: 1000, check_val_every_n_epoch: 10}
