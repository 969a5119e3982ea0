defaults:
  - _settings
  - override /model@_global_.model: blend

preset: toys
ordered: true
