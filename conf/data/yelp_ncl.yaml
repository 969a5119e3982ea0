defaults: [_settings]

preset: yelp_ncl
