seed: 0
monitor: ndcg@20
patience: null
blend: 0
refit: false
capture: null
name: gf_cf
dataset: log.csv
report:
  write: false
  baseline: null
  metrics:
  - recall@20
  - ndcg@20
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  max_epochs: 40
  check_val_every_n_epoch: 1
  enable_progress_bar: true
logger: {}
data:
  _target_: graphcf.training.DataModule
  preset: null
  path: log.csv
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
model:
  _target_: graphcf.models.GFCF
  rank: null
  low_pass_weight: 0.3
