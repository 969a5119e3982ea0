defaults: [_settings]

preset: lastfm
