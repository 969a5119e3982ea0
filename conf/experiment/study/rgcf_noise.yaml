# @package _global_
# RGCF and LightGCN as random pairs are planted in train.
defaults:
  - override /data: ml1m

report: {write: true, baseline: lightgcn, metrics: [recall@10, ndcg@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: lightgcn,rgcf
      data.noise: 0,0.05,0.1,0.2
      seed: 0,1,2,3,4
