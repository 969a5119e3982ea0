# @package _global_
model: {ridge: 80}
