# @package _global_
model:
  learning_rate: 6.0e-3
  l2_weight: 1.8e-3
  contrast_weight: 0.32
  temperature: 0.12
  noise: 0.4
  anchors: 4096
data: {batch_size: 8192}
trainer: {max_epochs: 12, check_val_every_n_epoch: 3}
