# @package _global_
model: {l2_factor: 1.13}
