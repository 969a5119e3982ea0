# @package _global_
model: {learning_rate: 0.4, l2_factor: 0.85}
trainer: {max_epochs: 60, check_val_every_n_epoch: 60}
