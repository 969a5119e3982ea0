# @package _global_
# What the papers share: a random start, Adam's usual moments, and every pair once an epoch.
defaults:
  - override /length: long
  - override /tuned: null

model:
  beta1: 0.9
  beta2: 0.999
  l2_factor: 1.0
  negatives: 1
  encoder: {start: random, degree_power: 0.0, value_power: 0.0}
