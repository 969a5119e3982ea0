format: 3
origin:
  graphcf: 0.3.0
  command: graphcf train data=file data.path=log.csv data.items=items.csv model.encoder.width=8
    trainer.max_epochs=2 hydra.run.dir=run
seed: 0
monitor: ndcg@20
ks:
- 10
- 20
- 50
metrics: {}
patience: null
blend: auto
refit: null
capture: null
name: blend
dataset: log.csv
trials: null
members:
  _target_: graphcf.blend.Members
  model:
    _target_: graphcf.blend.Model
    basket_prior: 0.3
    prior: 0.0
    never_negative: true
  neighbours:
    _target_: graphcf.blend.Neighbours
    basket_prior: 0.2
    prior: 0.0
    never_negative: true
    size: 100
    half_life: null
    own_power: 0.6
    neighbour_power: 0.3
  ease:
    _target_: graphcf.models.EASE
    ridge: null
  filter:
    _target_: graphcf.models.ChebyCF
    rank: null
    pairs_per_vector: null
    low_pass_weight: 0.35
    order: 1
    flatness: 1.5
    degree_power: 0.3
  popularity:
    _target_: graphcf.blend.Popularity
    prior: 0.0
    basket_prior: null
    never_negative: false
    rare_share: 0.05
  lone:
    _target_: graphcf.blend.Lone
    prior: 0.0
    basket_prior: null
    never_negative: false
    values: null
    rare_share: 0.02
  recent_sales:
    _target_: graphcf.blend.Sales
    half_life: 0.7
    prior: 0.0
    basket_prior: null
    never_negative: true
    floor: 1.0
    repeats: false
  latest_sales:
    _target_: graphcf.blend.Sales
    half_life: 0.15
    prior: 0.0
    basket_prior: null
    never_negative: true
    floor: 1.0
    repeats: false
  rarity:
    _target_: graphcf.blend.Rarity
    prior: 0.0
    basket_prior: null
    never_negative: true
  age:
    _target_: graphcf.blend.Age
    prior: 0.0
    basket_prior: null
    never_negative: false
    unit: 0.25
  recent_items:
    _target_: graphcf.blend.RecentItems
    half_life: 0.5
    prior: 0.0
    basket_prior: null
    never_negative: true
  last_items:
    _target_: graphcf.blend.LastItems
    half_life: 1.5
    prior: 0.0
    basket_prior: null
    never_negative: true
  next:
    _target_: graphcf.blend.Next
    half_life: 0.7
    prior: 0.0
    basket_prior: null
    never_negative: true
    size: 50
  near:
    _target_: graphcf.blend.Near
    half_life: 1.5
    prior: 0.0
    basket_prior: null
    never_negative: false
    size: 50
    two_hops: false
  two_hops:
    _target_: graphcf.blend.Near
    half_life: 1.5
    two_hops: true
    prior: 0.0
    basket_prior: null
    never_negative: false
    size: 50
  latest:
    _target_: graphcf.blend.Latest
    prior: 0.0
    basket_prior: null
    never_negative: false
  event:
    _target_: graphcf.blend.Events
    prior: 0.0
    basket_prior: null
    never_negative: false
    half_life: 0.1
  goal_neighbours:
    _target_: graphcf.blend.GoalNeighbours
    prior: 0.0
    basket_prior: null
    never_negative: true
    size: 100
    half_life: null
    own_power: 0.6
    neighbour_power: 0.3
  goal_popularity:
    _target_: graphcf.blend.GoalPopularity
    prior: 0.0
    basket_prior: null
    never_negative: true
  text:
    _target_: graphcf.blend.Text
    basket_prior: 0.1
    prior: 0.0
    never_negative: false
    width: 128
    size: 50
    half_life: 1.5
  together:
    _target_: graphcf.blend.Together
    basket_prior: 0.5
    prior: 0.0
    never_negative: true
    size: 50
    half_life: 8.0
  bought:
    _target_: graphcf.blend.Bought
    prior: 0.0
    basket_prior: null
    never_negative: false
  times_bought:
    _target_: graphcf.blend.TimesBought
    prior: 0.0
    basket_prior: null
    never_negative: false
  bought_lately:
    _target_: graphcf.blend.BoughtLately
    half_life: 3.0
    prior: 0.0
    basket_prior: null
    never_negative: false
  most_filter_work: 0
  most_ease_items: 5000
  shortlist: 100
  net: true
  later_share: 0.15
  most_spans: 8
  weights:
    model: 0.3
    neighbours: 0.4
    filter: 0.5
    ease: 0.35
    popularity: 0.0
    lone: 8.0
    recent_sales: 0.95
    latest_sales: 0.45
    rarity: 8.0
    age: 0.0
    recent_items: 0.1
    last_items: 0.1
    next: 0.1
    near: 0.0
    two_hops: 0.1
    latest: 0.1
    event: 2.0
    goal_neighbours: 0.1
    goal_popularity: 0.2
    text: 0.05
    bought: 0.4
    times_bought: 1.0
    bought_lately: 0.4
report:
  write: false
  baseline: null
  ours: null
  metrics:
  - recall@20
  - ndcg@20
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 6
  accelerator: auto
  devices: 1
  num_nodes: 1
  enable_progress_bar: true
data:
  steps_per_epoch: 10
  edge_power: 0.3
  _target_: graphcf.training.DataModule
  preset: null
  path: FOLDER/log.csv
  valid_path: null
  test_path: null
  items: FOLDER/items.csv
  text_model: null
  user: null
  item: null
  rating: null
  time: null
  time_of_day: null
  time_format: null
  quantity: null
  propensity: null
  event: null
  goal: null
  kinds: {}
  order: null
  ordered: false
  format: auto
  encoding: null
  date_order: null
  exact_ids: false
  mixed_files: false
  rules: 3
  keep_all: false
  rebuys: false
  min_rating: null
  min_user_items: 1
  min_item_users: 1
  split: null
  span_days: auto
  valid_share: null
  test_share: 0.1
  train_share: null
  drop_cold_items: false
  noise: 0.0
  split_seed: 0
  batch_size: null
  valid_users: 10000
  test_users: auto
logger: {}
model:
  learning_rate: 0.2
  beta1: 0.7
  beta2: 0.9
  schedule: cosine
  l2_weight: null
  l2_factor: 1.5
  weight_decay: 0.0
  negatives: 64
  encoder:
    _target_: graphcf.nn.Encoder
    width: 8
    depth: 2
    init: 0.15
    start: spectral
    degree_power: 0.25
    value_power: 0.3
    inputs: table
    skip_inputs: false
    normalisation: symmetric
    weighting: none
    weight_in_training: true
    denoising: none
    reliability: cosine
    threshold: null
  _target_: graphcf.models.NCL
  temperature: 0.09
  anchors: 512
  keys: 512
  structural_weight: 0.012
  structural_item_weight: 0.7
  structural_layer: 2
  prototype_weight: 0.0
  prototype_item_weight: 1.0
  prototypes: null
  kmeans_rounds: 1
  warm_up_epochs: null
code: null
