defaults: [file]

preset: citeulike
