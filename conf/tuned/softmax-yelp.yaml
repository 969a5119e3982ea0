# @package _global_
model:
  learning_rate: 4.0e-4
  l2_weight: 1.0
  temperature: 0.15
  negative_weight: 1.1
  negatives: 8192
  encoder: {init: 0.004}
data: {batch_size: 8192}
trainer: {max_epochs: 24, check_val_every_n_epoch: 4}
