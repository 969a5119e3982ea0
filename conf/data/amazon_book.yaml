defaults: [_settings]

preset: amazon_book
