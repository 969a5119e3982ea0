# @package _global_
# The paper's weight.
model: {uniformity_weight: 2.0}
trainer: {check_val_every_n_epoch: 4}
