# One job for each GPU.
defaults: [joblib]

n_jobs: ${graphcf.gpu_count:}
batch_size: 1
