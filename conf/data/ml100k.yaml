defaults: [file]

preset: ml100k
