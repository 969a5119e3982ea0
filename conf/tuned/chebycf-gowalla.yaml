# @package _global_
# The paper's.
model: {rank: 512}
