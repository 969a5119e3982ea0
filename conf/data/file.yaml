# Your own data.
defaults:
  - _settings
  - override /model@_global_.model: blend
