# @package _global_
# The paper's weight, on a shorter schedule.
model: {contrast_weight: 0.1}
trainer: {max_epochs: 20, check_val_every_n_epoch: 2}
