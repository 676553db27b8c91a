# docs/params.md explains every key.

run:
  datasets: [digits]
  methods: [pair, pair-robust, qsg-atsdu, supervised, kmeans, constant]
  skip: {}

seeds: 3
device: auto

# What robust methods train against, and what the attacks may spend.
threat:
  epsilon: 0.3
  norm: l2

pairs:
  prior: 0.7
  wrong_answers: 0.0
  few_labels: 20
  test_share: 0.2
  most_test_rows: 10000
  seed: 0

tune:
  trials: 30
  folds: 3
  most_pairs: 10000
  attacked_weight: 0.25
  seed: 0
  workers: 1
  cheaper: {}

attack:
  steps: 20
  restarts: 2
  black_box_rows: 50
  black_box_queries: 800
  curve: [0.15, 0.6, 1.0, 1.5]
  other_norms: {linf: 0.03, l1: 1.0}
  rows: null
  paper_step: null

ablate:
  seeds: 3
  test_rows: 1000
  steps: 5
  datasets: null

# Ask questions a batch at a time, with the true labels answering. `replay: null` turns it off.
replay:
  answers: [25, 50, 100]
  seeds: 2
  most_rows: 500
  datasets: null

# `make paper` turns these on.
paper:
  page: false
  experiments: []

tracking:
  experiment: sdulearn

# Every built-in method has its own settings (fixed), search (for Optuna) and ablate (one change at
# a time), which `sdulearn methods NAME` prints. A section given here replaces its own.
# Add a second setting of a method, or your own estimator, and put its name under run.methods:
#   pair-small: {method: pair, settings: {n_components: 100}}
#   mine: {estimator: my_module.MyClassifier, search: {alpha: {low: 0.01, high: 1.0, log: true}}}
methods:
  pair:
    settings: {}
    search: {}
    ablate:
      pairs: [0.15, 0.4, 1.0]
  qsg-atsdu:
    settings: {loss: logistic, n_steps: 100, n_passes: 3, n_components: 32}
    search:
      gamma: {low: 0.001, high: 1.0, log: true}
      alpha: {low: 1.0e-6, high: 0.01, log: true}
      du_weight: {low: 0.0, high: 1.0}
    ablate:
      pairs: [0.15, 0.4, 1.0]
      ratio: ["1:5", "1:2", "1:1", "2:1", "5:1"]
      epsilon: [0.0, 0.3, 0.6, 1.0]
      gamma: [0.001, 0.01, 0.1, 1.0]
      alpha: [0.0001, 0.001, 0.01, 0.1]
      du_weight: [0.1, 0.5, 1.0]

# positive and negative are the source's own classes that make class 1 and class 0.
# For more than two, classes gives their number, or lists those to keep.
# For your own files, add an entry like one of these, and put its name under run.datasets:
#   my-pairs: {points: data/points.csv, pairs: data/pairs.csv}
#   my-table: {table: data/table.csv, label: outcome}
#   my-texts: {table: data/tickets.csv, label: topic, text: [message]}
#   my-pictures: {points: data/photos, pairs: data/pairs.csv}
datasets:
  digits:
    source: digits
    positive: [0, 2, 4, 6, 8]
    negative: [1, 3, 5, 7, 9]
    scaling: shared
    pairs: 350
    unlabeled: 300
  breast-cancer: {source: breast-cancer, positive: [1], negative: [0], pairs: 150, unlabeled: 100}
  a9a: {source: a9a, positive: [-1], negative: [1], pairs: 8000, unlabeled: 14000}
  mnist: {source: mnist, positive: [6], negative: [8], scaling: shared, pairs: 2000, unlabeled: 3500}
  cifar10: {source: cifar10, positive: [1], negative: [9], scaling: shared, pairs: 2000, unlabeled: 2500}
  covertype: {source: covertype, positive: [2], negative: [1, 3, 4, 5, 6, 7], pairs: 100000, unlabeled: 100000}
  acoustic: {source: acoustic, positive: [1, 2], negative: [3], pairs: 15000, unlabeled: 20000}
  combined: {source: combined, positive: [1, 2], negative: [3], pairs: 15000, unlabeled: 20000}
  digits-10: {source: digits, classes: 10, scaling: shared, pairs: 300, unlabeled: 800}
  mnist-10: {source: mnist, classes: 10, scaling: shared, pairs: 10000, unlabeled: 35000}
  covertype-7: {source: covertype, classes: 7, pairs: 100000, unlabeled: 100000}
