# @package _global_
model: {ridge: 300}
