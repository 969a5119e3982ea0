defaults: [_settings]

preset: coat
