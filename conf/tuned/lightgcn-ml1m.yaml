# @package _global_
model: {l2_weight: 7.6e-4}
