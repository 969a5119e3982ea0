# @package _global_
# Navip's operators on an inverse-popularity test. For Coat's: data=coat data.split=given
defaults:
  - override /model: navip
  - override /data: ml100k

data: {split: inverse_popularity, valid_share: 0.05, test_share: 0.05}
report: {write: true, baseline: "Mean", metrics: [ndcg@10, ndcg@20]}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: navip_mean,navip_propensity_scoring,navip_propensity,navip_inverse_scoring,navip_inverse
      seed: 0,1,2,3,4
