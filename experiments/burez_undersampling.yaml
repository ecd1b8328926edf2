# Burez and Van den Poel (2009), tables 4 and 5, by the paper's protocol:
#   churnflow undersampling DATA --target COLUMN --config experiments/burez_undersampling.yaml
validation: 5x2
stepwise: true
learners: [LR, RF]
trees: 500
rates: [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
