# @package _global_
defaults:
  - /model/softmax
  - softmax-yelp
