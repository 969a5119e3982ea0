defaults: [_settings]

preset: citeulike
