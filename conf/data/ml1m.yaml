defaults: [_settings]

preset: ml1m
