# docs/configuration.md explains every setting. Later entries override earlier ones.
defaults:
  - _self_
  - length: long # a model's config may choose another
  - trainer: default
  - logger: local
  - data: demo
  - model: ncl
  - optional tuned: ${model}-${data}
  - search: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
monitor: ndcg@20 # chooses the epoch, on validation
patience: null # epochs without a better one before stopping
blend: 0 # GF-CF's share of the final scores, or auto
refit: null # train the saved model on all the data; null: for files, not for presets
capture: null # replay steps as a CUDA graph; null: for built-in models
name: null # in results; null: the model config's name
dataset: null # in results; null: the preset's or the file's name

report: # at the end of a sweep
  write: false
  baseline: null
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
