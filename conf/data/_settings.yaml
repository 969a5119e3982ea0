# What data=file and the presets start from.
_target_: graphcf.training.DataModule
preset: null
path: null
valid_path: null
test_path: null
items: null # a catalogue: an id column, and any columns of text or categories
text_model: null # a sentence-transformers model for its text

# Columns, by name or position; null: found by their usual names.
user: null
item: null
rating: null
time: null # false: none
time_of_day: null # false: none
time_format: null # as for strptime; null: the usual forms
quantity: null
propensity: null
event: null # false: none
goal: null # the kinds of event to predict; null: the purchase-like ones, else all
kinds: {} # a kind's role, as in +data.kinds.ping=ignored
order: null # groups guests' rows into baskets; false: none
ordered: false # true: rows are in the order in which they happened
format: auto
encoding: null
date_order: null
exact_ids: false # true: NULL and 17850.0 are ids as typed
mixed_files: false # true: a folder's files may differ in their columns
rules: 3 # 2: read and split as 0.2.0 did

keep_all: false # true: low ratings and returns count as interest too
rebuys: false # true: lists may repeat what a user has
min_rating: null
min_user_items: 1
min_item_users: 1

split: null # random, last_span, leave_last_out, time, inverse_popularity; null: by the data
span_days: auto # 30, or fewer if best-sellers change faster; null: dates are not used
valid_share: null # null: 0.1, or 0.02 of a given training part
test_share: 0.1
train_share: null
drop_cold_items: false
noise: 0.0
split_seed: 0

batch_size: null # null: the training pairs over steps_per_epoch
valid_users: 10000
test_users: auto # 60,000, or 10,000 under last_span; null: all
