# A generated shop: synthetic, seeded, and with no download.
defaults: [_settings]

preset: demo
