# @package _global_
# RGCF's ablation: each kind of denoising, the diversity term, and both.
defaults:
  - override /model: rgcf
  - override /data: ml1m

report: {write: true, baseline: "RGCF, neither", metrics: [ndcg@10, coverage@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: rgcf_neither,rgcf_hard,rgcf_soft,rgcf_diversity,rgcf_both
      seed: 0,1,2,3,4
