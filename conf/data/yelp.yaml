defaults: [_settings]

preset: yelp
