defaults: [file]

preset: ciao
