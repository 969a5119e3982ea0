defaults: [file]

preset: gowalla
