defaults: [_settings]

preset: ml100k
