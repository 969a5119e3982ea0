# @package _global_
# RGCF's ablation: each kind of denoising, with and without the diversity term.
defaults:
  - override /model: rgcf
  - override /data: ml1m

report: {write: true, metrics: [ndcg@10, coverage@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.encoder.denoising: none,hard,soft
      model.diversity_weight: 0,4.1e-3
      seed: 0,1,2,3,4
