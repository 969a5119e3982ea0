defaults: [file]

preset: amazon_book
