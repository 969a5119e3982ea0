defaults: [ncl]
