# @package _global_
model: {l2_factor: 0.7}
trainer: {max_epochs: 30}
