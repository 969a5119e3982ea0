# @package _global_
model: {learning_rate: 0.2, l2_factor: 0.57, temperature: 0.06, structural_weight: 0.005}
trainer: {max_epochs: 40, check_val_every_n_epoch: 40}
