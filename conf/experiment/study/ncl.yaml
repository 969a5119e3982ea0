# @package _global_
# NCL's ablation: each contrast on and off. The report also has scores by user sparsity.
defaults:
  - override /model: ncl
  - override /data: ml1m

report: {write: true, metrics: [recall@10, ndcg@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.structural_weight: 0,1.5e-3
      model.prototype_weight: 0,8e-5
      seed: 0,1,2,3,4
