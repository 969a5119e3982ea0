# @package _global_
# What RGCF's diversity term does to accuracy and coverage.
defaults:
  - override /model: rgcf
  - override /data: ml1m

report: {write: true, metrics: [ndcg@10, coverage@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.diversity_weight: 0,2.0e-3,0.04
      seed: 0,1,2,3,4
