defaults: [file]

preset: yelp
