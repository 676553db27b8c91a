# What `sdulearn paper` changes in params.yaml, which already has T = 100, ε = 0.3 and π₊ = 0.7.

full:
  run.datasets: [mnist, a9a, cifar10, covertype, acoustic, combined]
  run.methods: [su-sl, sdu-dh, nsu, sgd-sdu, qsg-atsdu, qsg-plain, qsg-margin, exact-atsdu,
                qsg-printed, at-sdu-all, at-sdu-s, at-sdu-d, at-sdu-u, sconf, noisy-sd, semiboost,
                pair, pair-robust, supervised, constant]
  seeds: 10
  attack.paper_step: 0.016
  attack.rows: 2000
  attack.curve: [1.5]
  attack.other_norms: {}
  ablate.seeds: 10
  replay: null
  paper: {page: true, experiments: [convergence, grid]}
  methods.qsg-atsdu.ablate:
    solver: [qsg-atsdu, exact-atsdu]
    epsilon: [0.0, 0.1, 0.3, 0.6, 1.0]
    du_weight: [0.1, 0.4, 0.7, 1.0]
    gamma: [0.0009765625, 0.0078125, 0.0625, 1.0, 1024.0]
    alpha: [0.0009765625, 0.0078125, 0.0625, 1.0, 1024.0]
    ratio: ["1:5", "1:2", "1:1", "2:1", "5:1"]
    unlabeled: &unlabeled [0.1, 0.4, 1.0]
    wrong_answers: &wrong [0.0, 0.15, 0.3]
    class_share: &share [0.55, 0.7, 0.85]
  methods.pair.ablate: {wrong_answers: *wrong, class_share: *share, unlabeled: [0.1, 1.0]}
  methods.supervised.ablate: {}
  methods.su-sl.ablate: {unlabeled: *unlabeled, wrong_answers: *wrong, class_share: *share}
  methods.nsu.ablate: {unlabeled: *unlabeled, wrong_answers: *wrong}
  methods.sdu-dh.ablate: {unlabeled: *unlabeled}
  methods.sgd-sdu.ablate: {unlabeled: *unlabeled}
  # These need the kernel between all rows, or a dual variable for each.
  budgets.covertype.subsample: {sdu-dh: 0.1, sgd-sdu: 0.1, semiboost: 0.1}

# On top of those, with --small: a run for two cores.
small:
  run.datasets: [mnist, a9a, cifar10, covertype]
  seeds: 3
  tune.folds: 2
  tune.cheaper: {attack_steps: 1}
  attack.steps: 10
  attack.restarts: 1
  attack.rows: 200
  attack.curve: []
  ablate.seeds: 3
  ablate.test_rows: 500
  methods.qsg-atsdu.ablate.gamma: [0.0009765625, 0.0078125, 0.0625, 1.0]
  methods.qsg-atsdu.ablate.alpha: [0.0009765625, 0.0078125, 0.0625, 1.0]
  methods.su-sl.settings.n_components: 1000
  methods.nsu.settings.n_components: 1000
  methods.noisy-sd.settings.n_components: 1000
  methods.sdu-dh.settings.n_components: 1000
  methods.sconf.settings.n_components: 1000
  methods.exact-atsdu.settings.n_components: 1000
  budgets.mnist:
    trials: 12
    most_pairs: 1000
    # The image sets' searches are short because of the descents. These solve in a second or two.
    full_search: &quick [su-sl, sdu-dh, nsu, sconf, noisy-sd, exact-atsdu]
    sweeps: [solver, epsilon, du_weight, gamma, alpha, ratio, wrong_answers, class_share]
  budgets.a9a:
    trials: 20
    most_pairs: 2500
    sweeps: [solver, epsilon, du_weight, gamma, alpha, ratio, unlabeled]
  budgets.cifar10:
    trials: 8
    most_pairs: 1000
    full_search: *quick
    sweeps: [solver, epsilon, du_weight, gamma, alpha, ratio]
  budgets.covertype.trials: 12
  budgets.covertype.most_pairs: 2500
  budgets.covertype.sweeps: [solver, epsilon, du_weight, gamma, alpha, ratio]
  # One pass is the paper's, and here it still makes larger batches than three do on the other sets.
  budgets.covertype.settings: {n_passes: 1}
