format: 2
origin:
  graphcf: 0.2.0
  command: graphcf train model=chebycf data=file data.path=two/log.csv refit=false
    trainer.accelerator=cpu hydra.run.dir=two/chebycf
seed: 0
monitor: ndcg@20
patience: null
blend: 0
refit: false
capture: null
name: chebycf
dataset: log.csv
report:
  write: false
  baseline: null
  metrics:
  - recall@20
  - ndcg@20
trainer:
  max_epochs: 40
  check_val_every_n_epoch: 1
  accelerator: cpu
  devices: 1
  num_nodes: 1
  enable_progress_bar: true
data:
  steps_per_epoch: 40
  edge_power: 0.0
  _target_: graphcf.training.DataModule
  preset: null
  path: two/log.csv
  valid_path: null
  test_path: null
  user: null
  item: null
  rating: null
  time: null
  time_of_day: null
  quantity: null
  propensity: null
  format: auto
  encoding: null
  date_order: null
  exact_ids: false
  mixed_files: false
  keep_all: false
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
  valid_users: 10000
logger: {}
model:
  _target_: graphcf.models.ChebyCF
  rank: null
  low_pass_weight: 0.2
  order: 8
  flatness: 1.5
  degree_power: 0.4
code: null
