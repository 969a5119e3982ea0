# @package _global_
name: RGCF, both
