# One job for each core.
defaults: [joblib]

n_jobs: -1
batch_size: 1
