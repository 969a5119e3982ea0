# @package _global_
# BUIR against BPR-MF of the same width, with 10, 20 and 50% of each user's items in train.
defaults:
  - override /data: citeulike

model:
  encoder: {width: 256, start: spectral}
data: {drop_cold_items: true}
report: {write: true, baseline: bpr_mf}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: bpr_mf,buir_id,buir
      data.train_share: 0.1,0.2,0.5
      seed: 0,1,2,3,4
