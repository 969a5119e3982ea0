# @package _global_
model:
  learning_rate: 0.06
  l2_factor: 0.34
  contrast_weight: 0.12
  temperature: 0.16
  encoder: {depth: 3}
trainer: {max_epochs: 36, check_val_every_n_epoch: 36}
