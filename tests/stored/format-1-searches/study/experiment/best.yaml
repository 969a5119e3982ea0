# @package _global_
defaults:
- override /model: ncl
- override /data: file
- override /tuned: null
model:
  _target_: graphcf.models.NCL
  learning_rate: 0.047298070313598374
  schedule: cosine
  l2_weight: 0.004194588422698213
  weight_decay: 0.0
  encoder:
    _target_: graphcf.nn.Encoder
    width: 4
    depth: 3
    init: 0.07768811685516967
    inputs: table
    skip_inputs: false
    normalisation: symmetric
    weighting: none
    weight_in_training: true
    denoising: none
    reliability: cosine
    threshold: null
  temperature: 0.11991296948629637
  anchors: 2048
  structural_weight: 0.0013913346327363726
  structural_item_weight: 1.0
  structural_layer: 2
  prototype_weight: 0.000553667252355575
  prototype_item_weight: 1.0
  prototypes: null
  warm_up_epochs: 10
data:
  _target_: graphcf.training.DataModule
  preset: null
  path: FOLDER/log.csv
  valid_path: null
  test_path: null
  user: null
  item: null
  rating: null
  time: null
  propensity: null
  format: auto
  encoding: null
  date_order: null
  min_rating: null
  min_user_items: 1
  min_item_users: 1
  split: null
  valid_share: null
  test_share: 0.1
  train_share: null
  drop_cold_items: false
  noise: 0.0
  split_seed: 0
  batch_size: null
  steps_per_epoch: 40
  edge_power: 0.0
  valid_users: 10000
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  max_epochs: 3
  check_val_every_n_epoch: 1
  enable_progress_bar: true
monitor: ndcg@20
patience: null
blend: 0
