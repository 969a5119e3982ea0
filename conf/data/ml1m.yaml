defaults: [file]

preset: ml1m
