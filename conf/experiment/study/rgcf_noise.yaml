# @package _global_
# RGCF and LightGCN on one schedule as random pairs are planted. Noise calls for more L2, so both
# sweep it.
defaults:
  - override /data: ml1m
  - override /tuned: null
  - override /length: large_batches

model:
  learning_rate: 0.2
  encoder: {start: spectral}
report: {write: true, baseline: lightgcn, metrics: [recall@10, ndcg@10]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: lightgcn,rgcf
      data.noise: 0,0.1,0.2
      model.l2_weight: 1e-4,5e-4,1.5e-3
      seed: 0,1,2,3,4
