# @package _global_
# 200 steps on a fifth of the pairs each. RGCF draws a graph for each five.
trainer: {max_epochs: 40, check_val_every_n_epoch: 10}
data: {steps_per_epoch: 5, edge_power: 0.3}
