# docs/configuration.md explains every setting. Later entries override earlier ones.
defaults:
  - _self_
  - length: long # a model's config may choose another
  - trainer: default
  - logger: local
  - model: ncl # data=file chooses blend
  - data: demo
  - optional tuned: ${model}-${data}
  - search: null
  - experiment: null
  - variant: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
monitor: ndcg@20 # chooses the epoch, on validation
ks: [10, 20, 50] # cutoffs; these three and the monitor's are always measured
metrics: {} # your own, by name
patience: null # epochs without a better one before stopping
blend: 0 # auto: mix in the members below, with fitted weights; fixed: with members.weights
refit: null # train the saved model on all the data; null: for files, not for presets
capture: null # replay steps as a CUDA graph; null: for built-in models
name: null # in results; null: the model config's name
dataset: null # in results; null: the preset's or the file's name
trials: null # in reports: how many a search took to choose these settings

members: # the blend's signals, by name; null leaves one out
  _target_: graphcf.blend.Members
  model: {_target_: graphcf.blend.Model, basket_prior: 0.3}
  neighbours: {_target_: graphcf.blend.Neighbours, basket_prior: 0.2}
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
  popularity: {_target_: graphcf.blend.Popularity}
  lone: {_target_: graphcf.blend.Lone}
  # With dates. Half-lives are in spans.
  recent_sales: {_target_: graphcf.blend.Sales, half_life: 0.7}
  latest_sales: {_target_: graphcf.blend.Sales, half_life: 0.15}
  rarity: {_target_: graphcf.blend.Rarity}
  age: {_target_: graphcf.blend.Age}
  recent_items: {_target_: graphcf.blend.RecentItems, half_life: 0.5}
  # With dates or an order. Half-lives are in places back from a user's last item.
  last_items: {_target_: graphcf.blend.LastItems, half_life: 1.5}
  next: {_target_: graphcf.blend.Next, half_life: 0.7}
  near: {_target_: graphcf.blend.Near, half_life: 1.5}
  two_hops: {_target_: graphcf.blend.Near, half_life: 1.5, two_hops: true}
  latest: {_target_: graphcf.blend.Latest}
  # With several kinds of event.
  event: {_target_: graphcf.blend.Events}
  goal_neighbours: {_target_: graphcf.blend.GoalNeighbours}
  goal_popularity: {_target_: graphcf.blend.GoalPopularity}
  # With a catalogue.
  text: {_target_: graphcf.blend.Text, basket_prior: 0.1}
  # For baskets, and for repeats.
  together: {_target_: graphcf.blend.Together, basket_prior: 0.5}
  bought: {_target_: graphcf.blend.Bought}
  times_bought: {_target_: graphcf.blend.TimesBought}
  bought_lately: {_target_: graphcf.blend.BoughtLately, half_life: 3.0}
  most_filter_work: 0 # users x pairs x order, up to which the whole-graph filter is used
  most_ease_items: 5000
  shortlist: 100 # candidates from the vectors; the other sources scale with it
  net: true # correct the sum by a small net, if it wins on held-out users
  later_share: 0.15 # of the epochs, for a fit that goes on from an earlier one; null: all, anew
  most_spans: 8 # held out in turn, until the weights have enough users
  weights: # where the regression starts; they stand if there is no validation part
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

report: # at the end of a sweep
  write: false
  baseline: null
  ours: null
  metrics: [recall@20, ndcg@20]

hydra:
  output_subdir: null
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S}_${hydra.runtime.choices.model}_${graphcf.token:}
  sweep:
    dir: outputs/sweep_${hydra.callbacks.summary.sweep}
    subdir: ${graphcf.job_folder:${hydra.overrides.task},${hydra.job.config.override_dirname.exclude_keys}}
  callbacks:
    summary:
      _target_: graphcf.experiment.sweep.Summary
      sweep: null # a digest of the command line
  help:
    template: |
      usage: graphcf train [-m] [KEY=VALUE ...]
             graphcf train resume=RUN

      Trains a model, scores it and saves it. With -m, a,b,c sweeps over values.

      == Choices ==
      $APP_CONFIG_GROUPS

      == Settings ==
      $CONFIG
