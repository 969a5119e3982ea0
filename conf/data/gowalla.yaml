defaults: [_settings]

preset: gowalla
