# @package _global_
model: {l2_factor: 1.3}
trainer: {max_epochs: 80}
