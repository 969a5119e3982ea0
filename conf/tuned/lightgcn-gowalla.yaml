# @package _global_
model: {learning_rate: 0.4, l2_factor: 0.57}
trainer: {max_epochs: 70, check_val_every_n_epoch: 70}
