# @package _global_
# Navip's protocol: a 5% inverse-popularity test, and weights only when scoring.
defaults:
  - paper/base
  - override /model: navip
  - override /data: ml100k

model:
  learning_rate: 0.07
  encoder: {init: 0.1, weight_in_training: false}
data: {split: inverse_popularity, valid_share: 0.05, test_share: 0.05}
