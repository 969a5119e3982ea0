# @package _global_
# 320 steps, for BPR alone with many negatives.
trainer: {max_epochs: 40, check_val_every_n_epoch: 8}
data: {steps_per_epoch: 8, edge_power: 0.3}
