# A generated shop: synthetic, seeded, and with no download.
defaults: [file]

preset: demo
