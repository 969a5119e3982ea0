# @package _global_
model: {learning_rate: 0.3, l2_factor: 1.35}
trainer: {max_epochs: 60, check_val_every_n_epoch: 60}
