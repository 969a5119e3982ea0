format: 2
origin:
  graphcf: 0.2.0
  command: graphcf train data=file data.path=log.csv trainer.accelerator=cpu trainer.max_epochs=2
    data.steps_per_epoch=2 model.encoder.width=2 data.split=leave_last_out model=bpr_mf
    hydra.run.dir=last
seed: 0
monitor: ndcg@20
ks:
- 10
- 20
- 50
metrics: {}
patience: null
blend: 0
refit: null
capture: null
name: bpr_mf
dataset: log.csv
trials: null
members:
  _target_: graphcf.training.blending.Members
  filter:
    _target_: graphcf.models.ChebyCF
    rank: null
    pairs_per_vector: null
    low_pass_weight: 0.35
    order: 1
    flatness: 1.5
    degree_power: 0.3
  ease:
    _target_: graphcf.models.EASE
    ridge: null
  most_filter_work: 200000000000.0
  most_ease_items: 10000
  weights:
    model: 0.45
    filter: 0.5
    ease: 0.35
    popularity: 0.0
    recent_sales: 0.95
    latest_sales: 0.45
    recent_items: 0.15
    bought: 0.4
    times_bought: 1.0
    bought_lately: 0.4
report:
  write: false
  baseline: null
  metrics:
  - recall@20
  - ndcg@20
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 4
  accelerator: cpu
  devices: 1
  num_nodes: 1
  enable_progress_bar: true
data:
  steps_per_epoch: 2
  edge_power: 0.3
  _target_: graphcf.training.DataModule
  preset: null
  path: FOLDER/log.csv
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
  rebuys: false
  min_rating: null
  min_user_items: 1
  min_item_users: 1
  split: leave_last_out
  span_days: 30.0
  valid_share: null
  test_share: 0.1
  train_share: null
  drop_cold_items: false
  noise: 0.0
  split_seed: 0
  batch_size: null
  valid_users: 10000
  test_users: 60000
logger: {}
model:
  _target_: graphcf.models.LightGCN
  learning_rate: 0.03
  beta1: 0.8
  beta2: 0.98
  schedule: cosine
  l2_weight: null
  l2_factor: 1.0
  weight_decay: 0.0
  encoder:
    _target_: graphcf.nn.Encoder
    width: 2
    depth: 0
    init: 0.1
    start: spectral
    degree_power: 0.2
    value_power: 0.0
    inputs: table
    skip_inputs: false
    normalisation: symmetric
    weighting: none
    weight_in_training: true
    denoising: none
    reliability: cosine
    threshold: null
code: null
