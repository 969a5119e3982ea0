defaults: [file]

preset: coat
