# @package _global_
# NCL's ablation: each contrast on and off. The report also has scores by user sparsity.
defaults:
  - override /model: ncl
  - override /data: ml1m

report: {write: true, baseline: "NCL, no contrast", metrics: [recall@10, ndcg@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: ncl_neither,ncl_structural,ncl_prototype,ncl_both
      seed: 0,1,2,3,4
