# Burez and Van den Poel (2009), table 6, by the paper's protocol:
#   churnflow cube DATA --target COLUMN --config experiments/burez_cube.yaml
validation: 5x2
stepwise: true
learners: [LR, RF]
trees: 500
rate: 0.5
