# Burez and Van den Poel (2009), table 7, by the paper's protocol:
#   churnflow learners DATA --target COLUMN --config experiments/burez_learners.yaml
validation: 5x2
stepwise: true
learners: [LR, RF, wRF, GBM]
trees: 500
class_weight: oob
boosting: paper
