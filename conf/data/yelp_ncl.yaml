defaults: [file]

preset: yelp_ncl
