defaults: [_settings]

preset: ciao
