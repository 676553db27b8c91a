# A stage runs one step or several, since each start costs seconds. A step depends on its file under
# data/plan, which holds its settings and a digest of its code. When a stage runs again, it takes
# its unchanged steps from DVC's cache, by the digests under results/steps. Each step writes its
# MLflow runs under results/runs too, so that they travel with its results.

vars:
  - project_format: 3

stages:
  check:
    desc: Validate params.yaml, and work out what each step depends on.
    cmd: sdulearn stage check
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/plan: {cache: false}

  pairs:
    foreach: ${run.datasets}
    do:
      desc: Get the rows, embed any texts and pictures, hold out the test set, and draw the pairs.
      cmd: sdulearn stage fetch+encode+pairs ${item}
      deps:
        - data/plan/fetch.${item}.json
        - data/plan/encode.${item}.json
        - data/plan/pairs.${item}.json
      outs:
        - data/fetched/${item}.npz
        - data/encoded/${item}
        - data/pairs/${item}/rows.npy
        - data/pairs/${item}/facts.json
        - data/pairs/${item}/encoding.sdu
        - data/pairs/${item}/draws
        - data/pairs/${item}/labels
        - data/pairs/${item}/truth.npz
        - results/runs/fetch.${item}.json
        - results/runs/encode.${item}.json
        - results/runs/pairs.${item}.json
        - results/steps/${item}.json

  method:
    matrix:
      dataset: ${run.datasets}
      method: ${run.methods}
    desc: Search the settings and fit each seed, with no labels. Then attack, and ablate.
    cmd: sdulearn stage tune+train+attack+ablate ${item.dataset} ${item.method}
    deps:
      - data/plan/tune.${item.dataset}.${item.method}.json
      - data/plan/train.${item.dataset}.${item.method}.json
      - data/plan/attack.${item.dataset}.${item.method}.json
      - data/plan/ablate.${item.dataset}.${item.method}.json
      - data/pairs/${item.dataset}/rows.npy
      - data/pairs/${item.dataset}/facts.json
      - data/pairs/${item.dataset}/encoding.sdu
      - data/pairs/${item.dataset}/draws
      - data/pairs/${item.dataset}/labels/${item.method}.npz
      - data/pairs/${item.dataset}/truth.npz
    outs:
      - results/datasets/${item.dataset}/${item.method}
      - results/runs/tune.${item.dataset}.${item.method}.json
      - results/runs/train.${item.dataset}.${item.method}.json
      - results/runs/attack.${item.dataset}.${item.method}.json
      - results/runs/ablate.${item.dataset}.${item.method}.json
      - results/steps/${item.dataset}.${item.method}.json

  replay:
    foreach: ${run.datasets}
    do:
      desc: Let the true labels answer chosen and random questions, and test as the answers grow.
      cmd: sdulearn stage replay ${item}
      deps:
        - data/plan/replay.${item}.json
        - data/pairs/${item}/rows.npy
        - data/pairs/${item}/facts.json
        - data/pairs/${item}/truth.npz
      outs:
        - results/datasets/${item}/replay.json
        - results/runs/replay.${item}.json

  experiment:
    foreach: ${paper.experiments}
    do:
      desc: One of the paper's two experiments on digits.
      cmd: sdulearn stage experiment ${item}
      params: [datasets.digits, pairs, seeds, threat]
      deps:
        - data/plan/experiment.${item}.json
      outs:
        - results/datasets/digits/${item}.json
        - results/runs/experiment.${item}.json

  report:
    desc: Write the tables and figures.
    cmd: sdulearn stage report
    deps:
      - data/plan/report.json
      - results/datasets
    outs:
      - results/metrics.json
      - results/plots
      - results/report
      - results/runs/report.json

  track:
    desc: Sum each method up in one MLflow run, and log any run that the store lacks.
    cmd: sdulearn stage track
    always_changed: true
    deps:
      - results/runs

metrics:
  - results/metrics.json

plots:
  - results/plots:
      x: epsilon
      y: [worst, certified]
      y_label: accuracy
  - results/report
