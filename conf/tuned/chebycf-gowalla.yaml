# @package _global_
# The paper's.
model: {rank: 512, low_pass_weight: 0.2, order: 8, degree_power: 0.4}
