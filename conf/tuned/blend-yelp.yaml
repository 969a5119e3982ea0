# @package _global_
defaults:
  - /model/softmax@model
  - softmax-yelp
