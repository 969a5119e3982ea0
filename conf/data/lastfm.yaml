defaults: [file]

preset: lastfm
