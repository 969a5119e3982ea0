defaults:
  - _settings
  - override /model@_global_.model: blend

preset: beauty
ordered: true
