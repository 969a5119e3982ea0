# @package _global_
model:
  learning_rate: 0.1
  l2_weight: 7.8e-4
  temperature: 0.067
  structural_weight: 6.0e-4
  prototype_weight: 4.0e-5
  anchors: 1024
data: {batch_size: 16384}
trainer: {max_epochs: 120, check_val_every_n_epoch: 10}
