# @package _global_
model: {l2_factor: 1.36, diversity_weight: 0.03, temperature: 0.1}
data: {steps_per_epoch: 6}
trainer: {max_epochs: 33, check_val_every_n_epoch: 33}
