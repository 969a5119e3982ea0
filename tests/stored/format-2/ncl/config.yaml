format: 2
origin:
  graphcf: 0.2.0
  command: graphcf train model=ncl data=file data.path=two/log.csv refit=false trainer.accelerator=cpu
    model.encoder.width=4 model.keys=8 model.warm_up_epochs=1 trainer.max_epochs=4
    hydra.run.dir=two/ncl
seed: 0
monitor: ndcg@20
patience: null
blend: 0
refit: false
capture: null
name: ncl
dataset: log.csv
report:
  write: false
  baseline: null
  metrics:
  - recall@20
  - ndcg@20
trainer:
  max_epochs: 4
  check_val_every_n_epoch: 4
  accelerator: cpu
  devices: 1
  num_nodes: 1
  enable_progress_bar: true
data:
  steps_per_epoch: 10
  edge_power: 0.3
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
  _target_: graphcf.models.NCL
  learning_rate: 0.13
  beta1: 0.8
  beta2: 0.98
  schedule: cosine
  l2_weight: null
  l2_factor: 1.5
  weight_decay: 0.0
  encoder:
    _target_: graphcf.nn.Encoder
    width: 4
    depth: 3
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
  temperature: 0.08
  anchors: 1024
  keys: 8
  structural_weight: 0.014
  structural_item_weight: 0.7
  structural_layer: 2
  prototype_weight: 8.0e-05
  prototype_item_weight: 1.0
  prototypes: null
  kmeans_rounds: 1
  warm_up_epochs: 1
code: null
