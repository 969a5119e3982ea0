# @package _global_
model: {learning_rate: 0.06, l2_factor: 0.45}
trainer: {max_epochs: 75, check_val_every_n_epoch: 75}
